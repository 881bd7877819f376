# frozen_string_literal: true

require "test_helper"

# Each script runs on both paths to the line, under each JIT, and with stacks and snapshots on.
class RubyStressTest < MwrapTest
  EVERYTHING = { "MWRAP" => "stack:all,bt:16,out:out,every:50ms,keep:1" }.freeze

  def test_threads_and_fibers_count_exactly
    [{}, { "RUBY_MN_THREADS" => "1" }].each do |env|
      assert_everywhere 16_000, <<~RUBY, env: env
        Array.new(8) do
          Thread.new do
            20.times do
              fiber = Fiber.new { 100.times { Fiddle.malloc(1001); Fiber.yield } }
              100.times { |n| fiber.resume; "x" * 999; sleep 0.00001 if n % 25 == 0 }
            end
          end
        end.each(&:join)
        report total(1001)
      RUBY
    end
  end

  def test_ractors_count_exactly
    (jit_flags.product([{}]) << [[], EVERYTHING]).each do |flags, env|
      assert_equal 80_050, observe(<<~RUBY, flags: ["-W0", *flags], env: env), flags.inspect
        def make = "x" * 1000 # make
        def work(count) = Array.new(count) { Array.new(9) { Object.new }; make }
        kept = [work(50)]
        ractors = Array.new(4) { Ractor.new { made = work(20_000); Mwrap.quiet { work(99) }; Mwrap.each {}; made } }
        kept += ractors.map { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
        report blocks_of(1001, at(:make))
      RUBY
    end
  end

  def test_gc_stress_and_compaction
    assert_everywhere 340, <<~'RUBY'
      def leak = Fiddle.malloc(1001)
      GC.stress = true
      20.times { eval("leak"); Mwrap.quiet { "x" * 999 } }
      GC.stress = false
      GC.auto_compact = true
      malloc = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_LONG)
      released = Thread.new { 300.times { eval("malloc.call(1001)", binding, "app.rb"); Thread.pass } }
      20.times { $junk = Array.new(9999) { |n| "s#{n}" }.select.with_index { |_, n| n % 9 == 0 }; GC.compact; leak }
      released.join
      report total(1001)
    RUBY
  end

  def test_signal_handlers
    assert_everywhere 200, <<~RUBY
      handled = Queue.new
      trap(:USR1) { Fiddle.malloc(1001); Mwrap.quiet { Mwrap.each {} }; handled << 1 }
      sender = Thread.new { 200.times { Process.kill(:USR1, $$); handled.pop } }
      (100.times { "x" * 999 }; Thread.pass) while sender.alive?
      report total(1001)
    RUBY
  end

  def test_stack_overflow
    assert_everywhere 9, <<~RUBY
      def deeper = ("x" * 999; deeper)
      overflow = lambda do
        deeper
      rescue SystemStackError
        Fiddle.malloc(1001)
      end
      3.times { overflow.call; Thread.new(&overflow).join; Fiber.new { overflow.call }.resume }
      report total(1001)
    RUBY
  end

  def test_fork_spawn_and_exit_while_native_threads_allocate
    assert_everywhere [[0], true], <<~RUBY
      library = Fiddle.dlopen(#{fixture_library("native_threads.c").dump})
      library.disable_close
      Fiddle::Function.new(library["start_churning"], [], Fiddle::TYPE_VOID).call
      statuses = Array.new(15) do
        Process.wait2(fork { 50.times { Fiddle.malloc(10_001) }; exit total(10_001) == 50 }).last.to_i
      end
      report statuses.uniq, Array.new(10) { system("true") }.all?
    RUBY
  end

  def test_a_destructor_that_allocates_after_ruby_has_freed_its_thread
    assert_everywhere 20, <<~RUBY
      library = Fiddle.dlopen(#{fixture_library("native_threads.c").dump})
      mark, release = %w[allocate_after_this_thread_ends release_destructors].map do |name|
        Fiddle::Function.new(library[name], [], Fiddle::TYPE_INT)
      end
      Array.new(20) { Thread.new { mark.call; sleep 0.05 } }.each(&:join).clear
      5.times { GC.start }
      overwrite = (300..2000).step(16).flat_map { |size| Array.new(30) { "\\xff" * size } }
      sleep 0.01 until release.call == 20
      report blocks_of(1001, Mwrap[locations.grep(/late_destructor/).first])
    RUBY
  end

  def test_daemon_and_exec
    IO.pipe do |reader, writer|
      write("daemon.rb", <<~RUBY)
        Process.daemon(true)
        kept = "x" * 999_999
        exec(RbConfig.ruby, "-rmwrap", "-e", "IO.for_fd(5).print ARGV[0], Mwrap.tracking?",
             (Mwrap["daemon.rb:2"].live_bytes / 100_000).to_s, 5 => 5)
      RUBY
      succeed(*LAUNCHER, RUBY, "-rmwrap", "daemon.rb", 5 => writer)
      writer.close

      assert_equal "10true", reader.read
    end
  end

  def test_freeing_everything_at_exit
    write("app.rb", "KEPT = 'k' * 3_000_000; 4.times { Thread.new { loop { 'x' * 999; Thread.pass } } }; sleep 0.01")

    [{}, PORTABLE].each do |env|
      result = succeed(*LAUNCHER, RUBY, "-W0", "app.rb", env: env.merge("RUBY_FREE_AT_EXIT" => "1"))

      assert_equal "app.rb:1", summary_rows(result.err).keys.first
    end
  end

  def test_a_program_sees_the_same_ruby
    write("app.rb", <<~RUBY)
      p Thread.list.size, Thread.current.keys, defined?(Mwrap), $LOADED_FEATURES.size, GC.disable, $!, ENV.keys - ["LD_PRELOAD"]
      at_exit { p $! }
      ObjectSpace.define_finalizer(KEPT = Object.new, proc { puts "finalizer" })
      raise "the end"
    RUBY

    assert_unchanged(RUBY, "-v")
    ["app.rb", "--no-such-flag", "-e)", "missing.rb"].each { |argument| assert_unchanged(RUBY, argument, ending: 1) }
  end

  private

  # `total(size)` counts such blocks on any line of app.rb: the portable path loses lines under a JIT.
  def assert_everywhere(expected, source, env: {})
    total = "def total(size) = locations.sum { |name| name.start_with?('app.rb:') ? blocks_of(size, Mwrap[name]) : 0 }"

    (jit_flags.product([{}]) << [[], PORTABLE] << [jit_flags.last, EVERYTHING]).each do |flags, path|
      assert_equal expected, observe("#{total}\n#{source}", flags: flags, env: env.merge(path)), [flags, path].inspect
    end
  end
end
