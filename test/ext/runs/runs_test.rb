# frozen_string_literal: true

require "test_helper"

# The figures of each run of a tagged block.
class RunsTest < MwrapTest
  MB = 1_000_000
  HELPERS = <<~RUBY.gsub("\n", "; ")
    require "mwrap/analysis/spikes/spikes"
    def spikes = Mwrap::Spikes.new([Mwrap.snapshot]).rows.select(&:tag).map(&:to_h)
    def peaks = spikes.reverse.to_h { _1.values_at(:tag, :peak_bytes) }
    def take(megabytes) = Array.new(megabytes * 100) { Fiddle.malloc(10_000) }
    def give(blocks) = blocks.each { Fiddle.free(_1) }
  RUBY

  def test_a_peak_is_what_was_live_at_once
    ["seed:1", "seed:2,sample:128k"].each do |options|
      rows = runs(<<~RUBY, options)
        Mwrap.tag("at once") { give(take(40)) }
        Mwrap.tag("in turn") { 10.times { give(take(4)) } }
        report spikes
      RUBY

      assert_equal([["at once", true], ["in turn", true]], rows.map { _1.values_at(:tag, :finished) })
      assert_in_epsilon 40 * MB, rows[0][:peak_bytes], 0.1
      assert_in_delta 4 * MB, rows[1][:peak_bytes], 1.5 * MB
      rows.each { |row| assert_in_epsilon 40 * MB, row[:allocated_bytes], 0.1 }
    end
  end

  def test_memory_is_its_makers_wherever_and_whenever_it_is_freed
    peaks = runs(<<~RUBY)
      old = Mwrap.tag("earlier") { take(30) }
      Mwrap.tag("frees another's") { kept = take(10); give(old); kept + take(10) }
      Mwrap.tag("freed elsewhere") { 5.times { take(8).then { |blocks| Thread.new { give(blocks) }.join } } }
      report peaks
    RUBY

    assert_peaks({ "earlier" => 30, "frees another's" => 20, "freed elsewhere" => 8 }, peaks)
  end

  def test_threads_and_fibers_in_turn
    peaks = runs(<<~RUBY)
      fibers = [1, 3].map { |size| Fiber.new { Mwrap.tag("fiber \#{size}") { 10.times { take(size) && Fiber.yield } } } }
      11.times { fibers.each(&:resume) }
      [2, 4].map { |size| Thread.new { Mwrap.tag("thread \#{size}") { 10.times { take(size) && Thread.pass } } } }.each(&:join)
      report peaks
    RUBY

    assert_peaks({ "fiber 1" => 10, "fiber 3" => 30, "thread 2" => 20, "thread 4" => 40 }, peaks)
  end

  def test_an_enumerator_works_for_the_first_fiber_of_its_thread
    ["seed:1", "seed:2,sample:128k"].each do |options|
      peaks = runs(<<~RUBY, options)
        inner = Enumerator.new { |out| loop { out << take(5) } }
        outer = Enumerator.new { |out| loop { out << [Mwrap.quiet { take(30) }, take(5), inner.next] } }
        Mwrap.tag("first") { outer.next }
        4.times { outer.next }
        Mwrap.tag("second") { 2.times { outer.next } && Mwrap.quiet { inner.next } && Fiber.new { take(30) }.resume }
        report peaks
      RUBY

      assert_peaks({ "first" => 10, "second" => 20 }, peaks)
    end
  end

  def test_an_enumerator_is_not_charged_to_a_run_that_may_not_be_its_callers
    peaks = runs(<<~RUBY)
      plain = Enumerator.new { |out| loop { out << take(20) } }
      idle = Fiber.new { Mwrap.tag("fiber") { take(1) && Fiber.yield } }
      asleep = Thread.new { Mwrap.tag("thread") { take(2) && sleep } }
      Thread.pass until asleep.stop?
      idle.resume || plain.next
      idle.resume
      Mwrap.tag("server") { take(3) && Fiber.new { Mwrap.tag("request") { take(4) && plain.next } }.resume }
      report peaks
    RUBY

    assert_peaks({ "fiber" => 1, "thread" => 2, "server" => 3, "request" => 4 }, peaks)
  end

  def test_a_copy_of_a_requests_fiber_locals_leaves_it_its_enumerators
    peaks = runs(<<~RUBY)
      Mwrap.tag("request") do
        scope = Thread.current[:__mwrap_scope__]
        Thread.new { (Thread.current[:__mwrap_scope__] = scope) && Mwrap.quiet { take(1) } }.join
        Enumerator.new { |out| out << take(20) }.next
      end
      report peaks
    RUBY

    assert_peaks({ "request" => 20 }, peaks)
  end

  def test_an_outer_run_includes_the_inner_even_after_that_has_ended
    peaks = runs(<<~RUBY)
      Mwrap.tag("outer") do
        own = take(10)
        3.times { give(Mwrap.tag("inner") { take(20) }) }
        Mwrap.tag("late") { give(own) && take(5) }
        Mwrap.quiet { take(50) }
      end
      report peaks
    RUBY

    assert_peaks({ "outer" => 30, "inner" => 20, "late" => 5 }, peaks)
  end

  def test_objects_count_if_they_are_kept_and_not_if_they_are_garbage_in_free_slots
    ["seed:3", "seed:4,sample:512k"].each do |options|
      rows, line = runs(<<~RUBY, options)
        def hold = Array.new(10) { Array.new(150_000) { Object.new } }.size # held
        Mwrap.tag("hold") { hold }
        GC.start
        Mwrap.tag("batches") { 1500.times { Array.new(1000) { Object.new } } }
        report spikes, marked("held")
      RUBY

      assert_equal ["hold", line], rows[0].values_at(:tag, :location)
      assert_in_epsilon 72 * MB, rows[0][:peak_bytes], 0.25
      assert_operator rows[1][:peak_bytes], :<, 20 * MB
    end
  end

  def test_mappings_count_even_if_they_are_gone_before_the_end
    peaks = runs(<<~RUBY)
      library = Fiddle.dlopen("#{fixture_library("mapper.c")}")
      map, unmap = { map_half_written: 1, unmap: 2 }.map do |name, count|
        Fiddle::Function.new(library[name.to_s], [Fiddle::TYPE_SIZE_T] * count, Fiddle::TYPE_SIZE_T)
      end
      Mwrap.tag("gone") { 3.times { unmap.call(map.call(40 << 20), 40 << 20) } }
      Mwrap.tag("kept") { 4.times { map.call(4 << 20) } }
      report peaks
    RUBY

    assert_peaks({ "gone" => 21, "kept" => 8.4 }, peaks)
  end

  def test_a_block_has_the_applications_line_whatever_the_stack_option
    location = runs(<<~RUBY)
      eval("def in_gem(size) = 'x' * size", TOPLEVEL_BINDING, "/gems/maker-1.0/maker.rb")
      Mwrap.tag("job") { in_gem(9_000_000) } # job
      report spikes.first[:location] == marked("job")
    RUBY

    assert location
  end

  def test_the_record_and_mwraps_memory_are_bounded
    before, after, tags, counts = runs(<<~RUBY)
      def requests = 40_000.times { |n| Mwrap.tag("route \#{n % 100}") { "x" * (70_000 + n % 100) if n % 7 == 0 } }
      2.times { requests }
      before = Mwrap.stats[:bookkeeping_bytes]
      3.times { requests }
      report before, Mwrap.stats[:bookkeeping_bytes], spikes.map { _1[:tag] }.tally, Mwrap.snapshot.runs.tags.map(&:runs)
    RUBY

    assert_in_delta before, after, 300_000
    assert_equal [64, [2000] * 100], [tags.values.sum, counts]
    assert_operator tags.values.max, :<=, 4
  end

  def test_too_many_open_runs_are_counted_and_do_no_harm
    notes = runs(<<~RUBY)
      fibers = Array.new(4100) { Fiber.new { Mwrap.tag("open") { Fiber.yield } }.tap(&:resume) }
      fibers.each(&:resume)
      report Mwrap::Spikes.new([Mwrap.snapshot]).notes
    RUBY

    assert_includes notes, "5 runs have no figures, because too many were open at once."
  end

  def test_the_run_of_a_dropped_fiber_ends_when_that_is_collected
    running, usage = runs(<<~RUBY)
      4200.times { |n| Enumerator.new { |out| Mwrap.tag("dropped") { out << 1 } }.next && n % 500 == 0 && GC.start }
      GC.start
      report Mwrap.snapshot.runs.running.size, Mwrap.tag("job") { take(40) && Mwrap.usage.peak_bytes }
    RUBY

    assert_operator running, :<, 10
    assert_in_epsilon 40 * MB, usage, 0.1
  end

  def test_copied_fiber_locals_charge_no_other_run
    peaks = runs(<<~RUBY)
      def copying = Thread.current.then { |from| from.keys.to_h { [_1, from[_1]] } }.then { |all| Thread.new { all.each { Thread.current[_1] = _2 } && yield } }
      go = Queue.new
      stream = Mwrap.tag("stream") { take(3) && copying { Mwrap.tag("own") { take(9) } }.join && copying { go.pop && take(50) } }
      Mwrap.tag("next") { take(2) && (go << 1) && stream.join }
      report peaks
    RUBY

    assert_peaks({ "stream" => 3, "own" => 9, "next" => 2 }, peaks)
  end

  def test_objects_of_a_stack_that_kept_little_before_count_when_the_heap_grows_for_them
    usage = runs(<<~RUBY)
      def rows(count) = Mwrap.tag("rows") { Array.new(count) { Object.new }.then { yield || Mwrap.usage.peak_bytes } }
      peaks = [100_000, 100_000, 2_000_000].map { |count| (GC.disable if count > 1e6) || rows(count) { GC.start if count < 1e6 } }
      report peaks.last
    RUBY

    assert_in_epsilon 96 * MB, usage, 0.25
  end

  def test_runs_name_the_right_file_without_objects
    wrong = runs(<<~'RUBY', "objects:off")
      def line_now = spikes.find { !_1[:finished] }[:location]
      report((0...40).reject { |n| GC.start || Mwrap.tag("t") { eval("'x' * 999_999", nil, "f#{n}.rb") && line_now == "f#{n}.rb:1" } })
    RUBY

    assert_empty wrong
  end

  def test_a_fork_starts_with_no_runs
    peaks = runs(<<~RUBY)
      Mwrap.tag("before") { take(9) }
      Mwrap.tag("forking") { Process.wait(fork { take(7) && Mwrap.tag("child") { take(5) } && report(peaks) }) }
    RUBY

    assert_peaks({ "child" => 5 }, peaks)
  end

  def test_code_that_a_run_compiled_keeps_its_lines
    lines = runs(<<~'RUBY')
      Mwrap.measure { 300.times { |n| eval("$kept = 'x' * 5000", nil, "f#{n}.rb") && GC.start(full_mark: false) } }
      report((0...300).count { |n| Mwrap["f#{n}.rb:1"]&.total.to_i.between?(5000, 9999) })
    RUBY

    assert_equal 300, lines
  end

  def test_usage_is_of_the_innermost_run_so_far
    outside, peak, allocated, seconds = runs(<<~RUBY)
      report Mwrap.usage, *Mwrap.tag("job") { 2.times { give(take(10)) } && sleep(0.05) && Mwrap.usage }
    RUBY

    assert_nil outside
    assert_in_epsilon 10 * MB, peak, 0.1
    assert_in_epsilon 20 * MB, allocated, 0.1
    assert_operator seconds, :>=, 0.05
  end

  private

  # From Ruby 3.3, a new thread's VM stack is a block, which would be part of each figure.
  def runs(source, options = "seed:1")
    observe(HELPERS + source, env: { "MWRAP" => options, "RUBY_THREAD_VM_STACK_SIZE" => "32768" })
  end

  def assert_peaks(megabytes, peaks)
    assert_equal megabytes.keys.sort, peaks.keys.sort
    megabytes.each { |tag, size| assert_in_delta size * MB, peaks[tag], MB + (size * MB / 10), tag }
  end
end
