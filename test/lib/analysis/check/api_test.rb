# frozen_string_literal: true

require "test_helper"

class CheckApiTest < MwrapTest
  def test_a_clock_that_a_test_has_stubbed_is_not_asked
    assert_equal [0, []], observe(<<~RUBY)
      asked = 0
      Process.singleton_class.prepend(Module.new { define_method(:clock_gettime) { |*rest| (asked += 1) && super(*rest) } })
      leaks = Mwrap.check(time: 0.2) { "x" * 10 }.leaks.map(&:to_h)
      report asked, leaks
    RUBY
  end

  def test_each_kind_of_leak_gets_its_verdict_its_rate_and_its_whole_stack
    leaks, allowed, lines = observe(<<~RUBY)
      class Ticket < BasicObject; end
      def lose(size) = Fiddle.malloc(size) # lose
      calls = 0
      texts, numbers, tickets, cache = [], {}, [], {}
      result = Mwrap.check(iterations: 6000, allow: marked("known")) do
        calls += 1
        lose(5000) if calls % 10 == 0 # often
        lose(32) if calls % 500 == 0 # seldom
        lose(64) # known
        Thread.new { Fiddle.malloc(2000) }.join if calls % 100 == 0 # thread
        texts << "x" * 2000 # texts
        numbers[calls] = calls # numbers
        tickets << Ticket.new # tickets
        cache[calls % 400] = "c" * 3000
      end
      report result.leaks.flat_map { _1.parts.empty? ? _1 : _1.parts }.map(&:to_h), result.allowed.map(&:stack),
             %w[lose often seldom known thread texts numbers tickets].to_h { [_1, marked(_1)] }
    RUBY

    assert_equal lines.values_at("often", "seldom", "thread", "texts", "numbers", "tickets").sort,
                 leaks.map { |leak| leak[:stack].last }.uniq.sort
    assert_equal [lines.values_at("lose", "known")], allowed
    assert_equal [lines["texts"], ["String"]], [leaks[0][:location], leaks[0][:objects].keys]
    assert_includes leaks.map { |leak| leak[:stack] }, lines.values_at("lose", "often")
    assert_rates(leaks, lines, "texts" => ["growing", 2001], "often" => ["lost", 500], "seldom" => ["lost", 0.064],
                               "thread" => ["lost", 20])
    assert_equal lines["tickets"], leaks.find { |leak| leak[:objects] == { "Ticket" => 1.0 } }[:location]
  end

  def test_objects_are_traced_for_longer_only_if_a_cache_has_their_class
    (alone, beside_cache), line = observe(<<~RUBY)
      class Ticket; end
      KEPT = [] # or a stale pointer could release the first run's tickets during the second
      results = [0, 3].map do |cached|
        KEPT << (tickets = []) << (cache = [])
        Mwrap.check(iterations: 6400) do
          tickets << Ticket.new # kept
          cached.times { cache << Ticket.new }
          cache.shift(cached) if cache.size > 1500
        end
      end
      report results.map { |result| [result.leaks.find { _1.objects.any? }.location, result.iterations] }, marked("kept")
    RUBY

    assert_equal [[line, 6600], [line, 8000]], [alone, beside_cache]
  end

  def test_an_empty_block_is_clean_and_the_depth_of_stacks_is_put_back
    assert_equal [[], [], 2000, 2000, IOError, 1], observe(<<~RUBY)
      calls = 0
      result = Mwrap.check(iterations: 2000) { calls += 1 }
      report result.leaks, result.undecided, result.iterations, calls, error_from { Mwrap.check { raise IOError } },
             Mwrap.snapshot.facts.number("stack")
    RUBY
  end

  def test_a_leak_that_no_one_stack_shows_is_found
    assert_equal [[:lost, 2]], observe(<<~'RUBY')
      calls = 0
      result = Mwrap.check(iterations: 200) { eval("Fiddle.malloc(900)", nil, "view#{calls += 1}.rb") }
      report result.leaks.map { |leak| [leak.verdict, leak.stack.size] }
    RUBY
  end

  def test_a_table_of_rubys_that_follows_the_garbage_is_no_leak
    [980, 2600, 4000, 7900].product(["object_id", "then { ObjectSpace.define_finalizer(_1, NOTHING) }"]) do |calls, use|
      assert_empty observe(<<~RUBY), [calls, use].inspect
        ROOM, NOTHING = Array.new(600_000) { Object.new }.select.with_index { |_, index| index % 300 == 0 }, proc {}
        report Mwrap.check(iterations: #{calls}) { Object.new.#{use} }.leaks.map(&:to_h)
      RUBY
    end
  end

  def test_what_another_thread_frees_later_is_no_leak
    assert_empty observe(<<~RUBY)
      queue = []
      Thread.new { loop { sleep 0.05 and queue.size == 300 and queue.clear } }
      report Mwrap.check(iterations: 300) { queue << "x" * 2000 }.leaks.map(&:to_h)
    RUBY
  end

  # Every GC is the check's own. Otherwise the room in Ruby's heap decides whether the block starts one.
  def test_a_leak_in_a_finalizer_counts_in_full
    leaks, line = observe(<<~RUBY)
      GC.disable
      finalizer = proc { Fiddle.malloc(1000) } # finalizer
      result = Mwrap.check(iterations: 400) { ObjectSpace.define_finalizer(Object.new, finalizer) }
      report result.leaks.map { [_1.verdict, _1.stack, _1.bytes_per_iteration.round(-2)] }, marked("finalizer")
    RUBY

    assert_equal [[:lost, [line], 1000]], leaks
  end

  def test_a_gems_finalizer_is_one_leak_whoever_runs_the_gc
    assert_equal [1000], observe(<<~RUBY)
      finalizer = eval("proc { Fiddle.malloc(1000) }", binding, "/gems/bus-1.0/finalizer.rb")
      calls = 0
      result = Mwrap.check(iterations: 400) do
        GC.start if (calls += 1) % 40 == 0
        ObjectSpace.define_finalizer(Object.new, finalizer)
      end
      report result.leaks.map { _1.bytes_per_iteration.round(-3) }
    RUBY
  end

  # Up to Ruby 3.2, the Array's 800 bytes become a block during one of those GCs.
  def test_the_contents_of_a_retained_array_count_at_its_line
    ["", "bt:32"].each do |options|
      leaks, line = observe(<<~RUBY, env: { "MWRAP" => options })
        kept = []
        result = Mwrap.check(iterations: 400) { kept << Array.new(100) } # array
        report result.leaks.map { [_1.location, _1.bytes_per_iteration.floor(-2)] }, marked("array")
      RUBY

      assert_equal [[line, 800]], leaks, options
    end
  end

  def test_a_line_is_not_charged_for_the_contents_of_another_lines_arrays
    assert_operator observe(<<~RUBY), :<, 200
      objects, arrays = [], []
      result = Mwrap.check(iterations: 400) do
        3.times { objects << Object.new } # small
        arrays << Array.new(100)
      end
      report result.leaks.find { _1.location == marked("small") }.bytes_per_iteration
    RUBY
  end

  def test_allowing_a_line_does_not_hide_what_a_finalizer_keeps
    assert_equal ["Array#push"], observe(<<~RUBY)
      kept = []
      finalizer = [].method(:push)
      result = Mwrap.check(iterations: 4000, allow: [marked("known")]) do
        kept << Object.new # known
        ObjectSpace.define_finalizer(Object.new, finalizer)
      end
      report result.leaks.map(&:location)
    RUBY
  end

  # It keeps 5,000 bytes a call. Up to Ruby 3.2, about a sixth of that is in no finding.
  def test_allowing_a_line_does_not_hide_what_a_free_function_keeps
    assert_operator observe(<<~RUBY), :>, 2500
      release = Fiddle.dlopen(#{fixture_library("keeps_when_freed.c").dump})["release"]
      kept = []
      result = Mwrap.check(iterations: 400, allow: [marked("known")]) do
        kept << Object.new # known
        Fiddle::Pointer.malloc(16, release)
      end
      report result.leaks.sum(&:bytes_per_iteration)
    RUBY
  end

  def test_a_reading_frees_the_old_objects_that_a_finalizer_releases
    assert_equal 0, observe(<<~RUBY)
      class Buffer < String; end
      def finalizer(buffer) = proc { buffer }
      def owners = Array.new(200) { Object.new.tap { ObjectSpace.define_finalizer(_1, finalizer(Buffer.new("x" * 5000))) } }
      def collect = Mwrap.quiet { Mwrap::Check::LiveMemory.collect }
      kept = Fiber.new { owners }.resume
      4.times { collect } # They become old, and so are out of a minor GC's reach.
      kept.clear
      collect
      report ObjectSpace.each_object(Buffer).count / 10
    RUBY
  end

  def test_a_reading_frees_the_old_objects_that_an_extensions_free_function_releases
    extension("pinning")

    assert_equal 0, observe(<<~RUBY)
      require "./pinning"
      class Pinned; end
      def collect = Mwrap.quiet { Mwrap::Check::LiveMemory.collect }
      kept = Fiber.new { Array.new(200) { pin(Pinned.new) } }.resume
      4.times { collect }
      kept.clear
      collect
      report ObjectSpace.each_object(Pinned).count / 10
    RUBY
  end

  def test_a_fast_leak_is_stopped_at_the_memory_limit
    verdict, kept, text = observe(<<~RUBY)
      kept = []
      result = Mwrap.check(max_memory: 40_000_000, time: 60) { kept << "x" * 1_000_000 }
      report result.leaks.first.verdict, kept.size, result.to_s
    RUBY

    assert_equal :growing, verdict
    assert_operator kept, :<=, 44
    assert_includes text, "stopped at its limit of 40.0 MB"
  end

  def test_a_leak_of_descriptors_has_its_verdict_before_they_run_out
    place, open, raw = observe(<<~RUBY, rlimit_nofile: 1024)
      kept = []
      place = Mwrap.check { kept << File.open(File::NULL) }.leaks.map(&:location)
      report place, kept.size, Mwrap.check { IO.sysopen(File::NULL) }.to_h.slice(:conclusive, :notes)
    RUBY

    assert_equal ["app.rb:2"], place
    assert_includes 600..950, open
    refute raw[:conclusive]
    assert_match(/ulimit -n.*using up the process's file descriptors/, raw[:notes].join)
  end

  def test_a_pool_that_takes_most_descriptors_is_no_leak
    assert observe(<<~RUBY, rlimit_nofile: 256)
      pool = []
      report Mwrap.check(iterations: 5000) { pool.push(File.open(File::NULL)).size > 150 && pool.shift.close }.clean?
    RUBY
  end

  def test_a_leak_of_fibers_has_its_verdict_before_the_mappings_run_out
    assert_includes observe(<<~RUBY), "app.rb:2"
      kept = []
      report Mwrap.check(max_memory: 300_000_000) { kept << [1, 2].each.tap(&:next) }.leaks.map(&:location)
    RUBY
  end

  def test_the_memory_limit_holds_although_the_block_resets_the_totals
    assert_includes 30..44, observe(<<~RUBY)
      kept = []
      Mwrap.check(max_memory: 40_000_000, iterations: 70) { (kept << "x" * 1_000_000) && Mwrap.reset }
      report kept.size
    RUBY
  end

  def test_objects_that_ruby_hides_after_a_ractor_get_a_note
    before, after = observe(<<~RUBY)
      Warning[:experimental] = false
      def check(last = nil) = Mwrap.check(iterations: 100) { last = [last] }.then { [_1.found.any? { |leak| leak.objects.any? }, _1.notes.grep(/Ractor/).any?] }
      report check, Ractor.new { 1 }.then { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take } && check
    RUBY

    assert_equal [true, false], before
    assert_equal 1, after.count(true), "either they are found, or there is a note: #{after}"
  end

  def test_the_checks_own_objects_are_no_leak
    assert_equal [["Other"], []], observe(<<~RUBY)
      Other = Struct.new(:one)
      report([Other, Mwrap::Check::Curve::Point].map do |kind|
        last = nil
        Mwrap.check(iterations: 300) { last = kind.new(last) }.leaks.flat_map { _1.objects.keys }
      end)
    RUBY
  end

  def test_it_needs_no_launcher_and_leaves_tracking_off
    found = observe(<<~RUBY, env: { "LD_PRELOAD" => nil }, flags: ["-I#{ROOT}/lib"])
      leak = Mwrap.check(iterations: 3000) { Fiddle.malloc(500) }.leaks.first
      report leak.verdict, leak.location, leak.bytes_per_iteration, Mwrap.tracking?
    RUBY

    assert_equal [:lost, "app.rb:1", 500, false], found
  end

  def test_it_refuses_when_it_would_see_nothing
    blind = "report error_from { Mwrap.check { 1 } }.name"

    assert_equal "Mwrap::Check::Inconclusive", observe(blind, env: { "MWRAP" => "sample:64k" })
    assert_equal (["Mwrap::Check::Inconclusive"] * 2) + (["ArgumentError"] * 4), observe(<<~RUBY)
      report [error_from { Mwrap.quiet { Mwrap.check { 1 } } },
              error_from { Mwrap.check(max_time: 0.02) { sleep 0.02 }.leaks },
              *[{ time: 0 }, { iterations: 2 }, { allow: "" }].map { |bad| error_from { Mwrap.check(**bad) { 1 } } },
              error_from { Mwrap.check }].map(&:name)
    RUBY
  end

  def test_it_loads_and_reports_under_a_wide_default_encoding
    assert_match(/^lost: 300 B an iteration at app.rb:2$/, observe(<<~RUBY))
      Encoding.default_external = "UTF-32LE"
      report Mwrap.check(iterations: 50) { Fiddle.malloc(300) }.to_s
    RUBY
  end

  private

  def assert_rates(leaks, lines, expected)
    expected.each do |mark, (verdict, bytes)|
      leak = leaks.find { |candidate| candidate[:stack].last == lines[mark] }

      assert_equal verdict, leak[:verdict]
      assert_in_epsilon bytes, leak[:bytes_per_iteration], 0.2
    end
  end
end
