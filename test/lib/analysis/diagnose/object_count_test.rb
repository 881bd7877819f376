# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# A watch holds the sampled objects against Ruby's exact count, which tells a cache from a leak.
class DiagnoseObjectCountTest < MwrapTest
  include Diagnosing

  # By chance, the older objects of a ring may have few samples. These have none.
  RING = <<~RUBY.freeze
    require #{"#{ROOT}/lib/mwrap".dump}
    RING, count = Mwrap.quiet { Array.new(500_000) { Object.new } }, 0
  RUBY
  # It has objects in hand at every second reading, and they never get old.
  WORK = <<~RUBY
    def batch = Array.new(GC.stat(:major_gc_count).odd? ? 40_000 : 0) { [] }
    Thread.new { loop { batch.tap { GC.start(full_mark: false) || sleep(0.04) }.clear } }
  RUBY

  def test_a_slow_leak_among_objects_that_come_and_go_has_its_line_and_rate
    finding, *others = findings_of(<<~RUBY)
      QUEUE, count = [], 0
      def step(count) = (QUEUE << Array.new(2)) && QUEUE.size > 500_000 && count % 5 != 0 && QUEUE.shift
      700_000.times { step(count += 1) }
      steadily(75_000) { step(count += 1) }
    RUBY

    assert_equal [[], "app.rb:4", "QUEUE (Array)"], [others, finding["location"], finding.dig("held_by", 0)]
    assert_includes 0.6..1.6, finding["bytes_per_hour"] / (15_000 * 40 * 3600.0), finding
    assert_includes finding["summary"], "only replace older ones"
  end

  def test_a_hash_whose_objects_only_replace_older_ones_is_a_note_though_its_table_fills
    answer = diagnose_source(<<~RUBY)
      CACHE, count = {}, 0
      def step(count) = (CACHE[count] = "v" * 10) && CACHE.size > 550_000 && CACHE.shift
      560_000.times { step(count += 1) }
      steadily(30_000) { step(count += 1) }
    RUBY

    assert_empty answer["findings"]
    assert_match(/app.rb:4 seemed to gain .* replace older ones/, answer["notes"].join)
  end

  def test_a_ring_whose_older_objects_were_not_sampled_is_no_finding
    assert_empty findings_of("#{RING}steadily(50_000) { RING[(count += 1) % RING.size] = Object.new }")
  end

  def test_a_ring_is_no_finding_amid_work_on_other_threads
    assert_empty findings_of("#{RING}#{WORK}steadily(40_000) { RING[(count += 1) % RING.size] = Object.new }")
  end

  def test_a_leak_beside_a_ring_is_found_amid_work_on_other_threads
    findings = findings_of(RING + WORK + <<~RUBY)
      KEPT = []
      steadily(30_000) { 3.times { RING[(count += 1) % RING.size] = Object.new } && KEPT << Object.new }
    RUBY

    assert_equal([%w[retained app.rb:8]], findings.map { _1.values_at("kind", "location") })
  end

  def test_a_leak_of_objects_that_never_get_old_stands_amid_work_on_other_threads
    extension("unprotected")
    findings = findings_of(%(#{WORK}require "./unprotected"\nsteadily(80_000) { $list = unprotected_link($list) }))

    assert_equal([%w[retained app.rb:6]], findings.map { _1.values_at("kind", "location") })
  end

  # The buffer has room for the whole watch.
  def test_a_buffer_that_fills_beside_a_ring_of_its_line_is_a_finding
    assert_equal([["LOG (String)"]], findings_of(<<~RUBY).map { _1["held_by"] })
      def add(at) = RING[at % RING.size] = (LOG << LINE) && Object.new
      RING, LOG, LINE, count = Array.new(100_000), "l" * 50_000_000, "l" * 200, 0
      100_000.times { add(count += 1) }
      steadily(20_000) { add(count += 1) }
    RUBY
  end

  def test_a_leak_stands_though_as_many_smaller_objects_are_freed_elsewhere
    assert_equal([["DONE (Array)", "Array"]], findings_of(<<~RUBY).map { _1["held_by"] })
      JOBS, DONE = Array.new(600_000) { Object.new }, []
      steadily(5000) { JOBS.pop && DONE << Array.new(70) }
    RUBY
  end

  def test_a_leak_stands_though_its_traffic_stops
    answer = diagnose_source(<<~RUBY)
      last = GC.stat(:major_gc_count) + 4
      steadily(60_000) { GC.stat(:major_gc_count) > last ? sleep : $list = [$list] }
    RUBY

    assert_equal ["retained"], answer["findings"].map { _1["kind"] }, answer
  end

  def test_a_ring_that_another_line_filled_is_no_finding
    assert_empty findings_of(<<~RUBY)
      RING, count = Array.new(1_000_000) { Object.new }, 0
      steadily(50_000) { RING[(count += 1) % RING.size] = Object.new }
    RUBY
  end

  # Each reading brings a major GC.
  def test_a_single_load_is_not_blamed_for_the_objects_of_a_later_leak
    refute_includes findings_of(<<~RUBY).map { _1.dig("held_by", 0) }, "LOADED (Array)"
      def await_reading(before = GC.stat(:major_gc_count)) = (sleep 0.01 until GC.stat(:major_gc_count) > before)
      ready && await_reading
      LOADED, KEPT = Array.new(400_000) { Object.new }, []
      4.times { await_reading }
      steadily(60_000) { KEPT << Object.new }
    RUBY
  end

  def test_objects_that_pile_up_at_too_many_lines_for_a_finding_get_a_note
    answer = diagnose_source(<<~'RUBY')
      MAKERS = Array.new(60) { |n| eval("kept = []; -> { kept << Object.new }", binding, "maker#{n}.rb") }
      steadily(300) { MAKERS.each(&:call) }
    RUBY

    assert_match(/heap gained about \d\d,\d+ objects/, answer["notes"].join, answer)
  end
end
