# frozen_string_literal: true

require "support/late_start"

class LateStartTest < MwrapTest
  include LateHelper

  def test_the_folders_of_rubys_library_are_those_of_the_running_ruby
    script = 'require "mwrap"; Mwrap.start; puts Mwrap.snapshot.facts.libraries'
    as_bootsnap = "$LOAD_PATH.map! { _1.b } if defined?(Gem)"
    wanted = RbConfig::CONFIG.values_at("rubylibdir", "rubyarchdir", "sitedir")

    [PRELOAD, {}].product([[], %w[--disable-gems]]).each do |env, flags|
      found = succeed(RUBY, *flags, "-I#{ROOT}/lib", "-e", as_bootsnap, "-e", script, env: env).out.lines(chomp: true)

      assert_equal [[], []], [wanted - found, found & ["#{ROOT}/lib"]], [env, flags]
    end
  end

  def test_counts_a_line_exactly_under_each_jit
    jit_flags.each do |flags|
      assert_equal [[false, true, false, true], 100, 40, [true, false, false]], late(<<~RUBY, flags: flags), flags
        def make = Fiddle.malloc(7001) # MAKE
        older = Array.new(50) { make }
        before = [Mwrap.tracking?, Mwrap.start, Mwrap.start, Mwrap.tracking?]
        blocks = Array.new(100) { make }
        made = sizes(at("MAKE")).size
        (older + blocks.first(60)).each { Fiddle.free(_1) }
        report before, made, sizes(at("MAKE")).size, [Mwrap.stop, Mwrap.stop, Mwrap.tracking?]
      RUBY
    end
  end

  def test_a_block_leaves_tracking_as_it_was
    assert_equal [true, false, RuntimeError, false, true], late(<<~RUBY)
      report Mwrap.start { Mwrap.tracking? }, Mwrap.tracking?, error_from { Mwrap.start { raise } }, Mwrap.tracking?,
             Mwrap.start { Mwrap.start { nil } || Mwrap.tracking? }
    RUBY
  end

  def test_does_nothing_under_the_preload
    assert_equal [false, false, true], observe("report Mwrap.start, Mwrap.stop, Mwrap.tracking?")
  end

  def test_says_that_older_blocks_are_unknown_and_will_not_scan
    error, message = late(<<~RUBY)
      Mwrap.start
      Mwrap.snapshot.save("late.mwrap")
      begin Mwrap.leaks; rescue => e then report e.class.name, e.message end
    RUBY

    assert_equal "Mwrap::ScanError", error
    assert_match(/older blocks are unknown/, message)
    assert_match(/older.*unknown/m, succeed(*LAUNCHER, "report", "late.mwrap").then { _1.out + _1.err })
  end

  def test_each_start_begins_afresh_and_code_freed_meanwhile_gives_no_wrong_line
    assert_equal Array.new(30) { |n| [["round#{n}.rb:1"], [7001]] }, late(<<~'RUBY')
      report(Array.new(30) do |n|
        code = RubyVM::InstructionSequence.compile("Fiddle.malloc(7001)", "round#{n}.rb")
        seen = Mwrap.start { code.eval && [locations.select { sizes(Mwrap[_1]).any? }, all_sizes] }
        code = nil
        GC.start
        seen
      end)
    RUBY
  end

  def test_a_fork_goes_on_tracking_and_stops_alone
    assert_equal [0, true, [7001]], late(<<~RUBY)
      Mwrap.start
      Fiddle.malloc(7001)
      child = fork do
        Fiddle.malloc(7002)
        exit!(all_sizes == [7001, 7002] && Mwrap.stop && Mwrap.start && all_sizes.empty?)
      end
      report Process.wait2(child).last.to_i, Mwrap.tracking?, all_sizes
    RUBY
  end

  def test_takes_stacks_and_writes_a_snapshot_as_it_stops
    late(<<~RUBY)
      def inner = Fiddle.malloc(7_000_000)
      def outer = inner
      Mwrap.start(stack: :all, out: "out") { outer }
      report 0
    RUBY

    assert_match(/outer.*inner.* 7000\d{3}$/, succeed(*LAUNCHER, "report", "--format", "folded", "out").out)
  end

  def test_refuses_bad_options_and_stays_off
    messages, tracking = late(<<~RUBY)
      bad = [{ stak: 1 }, { stack: 0 }, { sample: "much" }, { out_limit: "1m" }, { every: "1s" }, { out: "app.rb/x" }]
      report bad.map { |options| begin Mwrap.start(**options); rescue ArgumentError => e then e.message end },
             Mwrap.tracking?
    RUBY

    [/unknown option :stak/, /stack: needs/, /sample: needs/, /out_limit: needs out/, /every: needs out/,
     /can write to/]
      .zip(messages) do |pattern, message|
      assert_match pattern, message
    end
    refute tracking
  end

  def test_starts_beside_ractors_that_allocate
    write("app.rb", <<~RUBY)
      require "mwrap"
      Warning[:experimental] = false
      GC.disable # While one Ractor sweeps, the others' blocks have no line.
      3.times { Ractor.new { loop { ("x" * 1000).clear } } }
      sleep 0.02
      Mwrap.start
      kept = Array.new(100) { "k" * 10_000 }
      $stdout.syswrite(Mwrap["app.rb:7"].live_bytes > kept.sum(&:size)) && exit!(0)
    RUBY

    20.times { assert_equal ["true", ""], succeed(RUBY, "-I#{ROOT}/lib", "app.rb").to_a.first(2) }
  end

  def test_sampling_is_fixed_by_the_first_start
    estimate, error = late(<<~RUBY)
      estimate = Mwrap.start(sample: "16k") do
        10_000.times { Fiddle.malloc(1000) } # MAKE
        at("MAKE").live_bytes
      end
      report estimate, error_from { Mwrap.start }.name
    RUBY

    assert_in_delta 10_000_000, estimate, 2_500_000
    assert_equal "Mwrap::NotTrackingError", error
  end
end
