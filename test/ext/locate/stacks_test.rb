# frozen_string_literal: true

require "test_helper"
require "support/capture"

class StacksTest < MwrapTest
  include Capture

  TWO_CALLERS = <<~RUBY
    module Shop
      def self.take(size) = Fiddle.malloc(size)
      class Order
        def small = Shop.take(10_001)
        def large = "a".match?(/a/) && "a" =~ /a/ && 1.times { Shop.take(20_001) }
      end
    end
    300.times do |n|
      Shop::Order.new.small
      Shop::Order.new.large
      GC.compact if n % 100 == 50
    end
  RUBY
  SMALL = ["Fiddle.malloc", "app.rb:2 Shop.take", "app.rb:4 Shop::Order#small", "app.rb:9 block in <main>",
           "Integer#times", "app.rb:8 <main>"].freeze
  LARGE = ["Fiddle.malloc", "app.rb:2 Shop.take", "app.rb:5 block in Shop::Order#large", "Integer#times",
           "app.rb:5 Shop::Order#large", "app.rb:10 block in <main>", *SMALL.last(2)].freeze

  def test_whole_stacks_with_method_names_under_each_jit_and_compaction
    jit_flags.each do |flags|
      sites = capture(TWO_CALLERS, "--stack", "all", flags: flags).at("app.rb:2")
      stacks = sites.select { |site| site.live_bytes > 100_000 }.to_h { |site| [site.ruby, site.live_bytes / 10_000] }

      assert_equal({ SMALL => 300, LARGE => 600 }, stacks, flags.inspect)
    end
  end

  def test_a_number_of_frames_counts_lines
    assert_equal LARGE.first(5), capture(TWO_CALLERS, "--stack", "3").at("app.rb:2").max_by(&:live_bytes).ruby
    assert_equal [[]], capture(TWO_CALLERS).at("app.rb:2").map(&:ruby)
  end

  def test_the_portable_path_finds_the_same_lines
    lines = [{}, PORTABLE].map do |env|
      capture(TWO_CALLERS, "--stack", "all", env: env).largest.ruby.filter_map { |frame| frame[/\Aapp.rb:\d+/] }
    end

    assert_equal(*lines)
  end

  def test_one_stack_may_end_in_several_files
    [{}, PORTABLE].each do |env|
      snapshot = capture(<<~RUBY, "--stack", "8", env: env)
        def render(file) = eval("'x' * 100_000", binding, file, 1)
        $kept = %w[a.erb b.erb c.erb].flat_map { |file| Array.new(10) { render(file) } }
      RUBY

      assert_equal([10, 10, 10], %w[a b c].map { |name| snapshot.at("#{name}.erb:1").sum(&:live_bytes) / 100_000 })
    end
  end

  def test_the_old_calls_still_answer_by_line
    assert_equal [300, 300, 1, true], observe(<<~RUBY, env: { "MWRAP" => "stack:all,bt:8" })
      #{TWO_CALLERS}
      line = Mwrap["app.rb:2"]
      report blocks_of(10_001, line), blocks_of(20_001, line), locations.count("app.rb:2"),
             line.live_bytes == line.each.sum { |size, _| size }
    RUBY
  end

  def test_seeded_random_stacks_match_rubys_own_backtraces
    jit_flags.each do |flags|
      snapshot = capture(<<~'RUBY', "--stack", "all", flags: flags)
        STEPS = Array.new(6) { |n| "def step#{n}(path, size) = #{["go(path, size)", "[1].each { go(path, size) }"][n % 2]}" }
        def go(path, size) = path.empty? ? (Fiddle.malloc(size); $seen[size] = caller(0)) : send("step#{path[0]}", path.drop(1), size)
        $seen = {}
        $VERBOSE = nil
        random = Random.new(1)
        400.times do |n|
          STEPS.each_with_index { |code, line| eval(code, TOPLEVEL_BINDING, "steps#{n}.rb", line) } if n % 40 == 0
          GC.start if n % 40 == 1
          go(Array.new(random.rand(12)) { random.rand(6) }, 1_000_000 + (n * 10_000))
        end
        lines = $seen.values.map { |stack| stack.grep_v(/\A<internal|[`'](Array#)?each'|[`'](Integer#)?times'/).map { |frame| frame[/\A[^:]+:\d+|\A[^:]+/] } }
        File.binwrite("seen", Marshal.dump(lines))
      RUBY
      expected = Marshal.load(File.binread("#{folder}/seen")) # rubocop:disable Security/MarshalLoad
      recorded = snapshot.sites.select { |site| site.live_bytes >= 1_000_000 && site.place == "app.rb:2" }

      assert_equal distinct_lines(expected), distinct_lines(recorded.map(&:ruby))
    end
  end

  def test_the_code_of_an_eval_is_named_for_its_method
    sites = capture(<<~RUBY, "--stack", "all").at("template:1").select { _1.live_bytes >= 1_000_000 }
      def run = eval("Fiddle.malloc(1_000_000)", binding, "template")
      def with_a_long_name = eval("1.times { Fiddle.malloc(2_000_000) }", binding, "template")
      run && with_a_long_name && eval("Fiddle.malloc(3_000_000)", binding, "template")
    RUBY

    assert_equal([["template:1 Object#run"],
                  ["template:1 block in Object#with_a_long_name", "template:1 Object#with_a_long_name"],
                  ["template:1 <main>"]], sites.sort_by(&:live_bytes).map { _1.ruby.grep(/template/) })
  end

  def test_a_very_deep_stack_keeps_its_inner_frames_and_says_so
    stack = capture("def down(n) = n == 0 ? Fiddle.malloc(50_000_000) : down(n - 1)\ndown(3000)", "--stack", "all")
            .largest.ruby

    assert_equal [1025, "Fiddle.malloc", "(outer frames left out)"], [stack.size, stack.first, stack.last]
  end

  def test_a_call_without_the_gvl_keeps_its_stack
    site = capture(<<~RUBY, "--stack", "all").largest
      def released = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_LONG).call(50_000_000)
      Thread.new { released }.join
    RUBY

    assert_equal ["Fiddle::Function#call", "app.rb:1 Object#released", "app.rb:2 block in <main>"], site.ruby
  end

  def test_native_frames_and_thread_names_with_either_unwinder
    library = fixture_library("native_threads.c")
    write("no-libunwind/libunwind.so.8", "not a library")

    [{}, { "LD_LIBRARY_PATH" => "#{folder}/no-libunwind" }].each do |env|
      site = capture(<<~RUBY, "--native", "8", env: env).sites.find { |candidate| candidate.live_bytes == 100_100 }
        Fiddle::Function.new(Fiddle.dlopen(#{library.dump}).tap(&:disable_close)["leak_on_a_thread"], [], Fiddle::TYPE_VOID).call
      RUBY

      assert_equal ["leaker", site.place], [site.thread, site.native.first]
      # Before glibc 2.34, a thread starts in libpthread.
      assert_match(/\A#{Regexp.escape(library)}\+\h+ (\S+libpthread.so.0\+\h+ )?\S+libc.so.6\+/, site.native.join(" "))
    end
  end

  def test_no_deadlock_with_the_locks_that_unwinders_take
    write("no-libunwind/libunwind.so.8", "not a library")
    write("app.rb", <<~RUBY)
      library = Fiddle.dlopen(#{fixture_library("unwinder_locks.c", "-lgcc_s").dump})
      call = ->(name) { Fiddle::Function.new(library[name], [], Fiddle::TYPE_VOID).call }
      %w[start iterate].each(&call)
      statuses = Array.new(40) { Process.wait2(fork { require "zlib"; exit!(0) }).last.to_i }
      %w[stop register_frames].each(&call)
      print statuses.uniq
    RUBY

    [{}, { "LD_LIBRARY_PATH" => "#{folder}/no-libunwind" }].each do |env|
      assert_equal "[0]", succeed(*LAUNCHER, "--native", "16", RUBY, "-rfiddle", "app.rb", env: env).out
    end
  end

  def test_one_def_that_serves_several_classes
    sites = capture(<<~RUBY, "--stack", "all").at("app.rb:1")
      body = proc { def make(size) = Fiddle.malloc(size) }
      KINDS = %w[Alpha Beta Gamma].map { |name| Object.const_set(name, Class.new(&body)) }
      2.times { KINDS.each_with_index { |kind, n| kind.new.make((n + 1) * 1_000_000) } }
    RUBY
    sites.select! { |site| site.live_bytes > 999_999 }
    megabytes = sites.to_h { |site| [site.ruby[1], site.live_bytes / 1_000_000] }

    assert_equal({ "app.rb:1 Alpha#make" => 2, "app.rb:1 Beta#make" => 4, "app.rb:1 Gamma#make" => 6 }, megabytes)
  end

  def test_cxx_exceptions_still_work_beside_the_unwinder
    script = "Fiddle::Function.new(Fiddle.dlopen(ARGV[0])['run'], [], Fiddle::TYPE_VOID).call"
    result = assert_unchanged(RUBY, "-rfiddle", "-e", script, fixture_library("own_operators.cpp"),
                              env: { "MWRAP" => "bt:32" })

    assert_match(/\Acaught 7/, result.out)
  end

  private

  def distinct_lines(stacks)
    stacks.map { |stack| stack.filter_map { |frame| frame[/\A\S+\.rb(:[1-9]\d*)?/] } }.uniq.sort
  end
end
