# frozen_string_literal: true

require "support/late_start"

# Each program defines `leak`. Its estimate is held against the slots that Ruby says it gained.
class SampledObjectsTest < MwrapTest
  include LateHelper

  MEASURE = <<~RUBY
    def slot_bytes
      GC.start
      return GC.stat(:heap_live_slots) * 40 unless GC.respond_to?(:stat_heap)

      GC.stat_heap.values.sum { _1[:slot_size] * (_1[:total_allocated_objects] - _1[:total_freed_objects]) }
    end
    def reading = [slot_bytes, Mwrap.snapshot]
    before = reading
    leak
    after = reading
    row = (after.last - before.last).rows.first
    report(row.location, row.object_bytes, after.first - before.first)
  RUBY
  SMALL = <<~'RUBY'
    def keep(id) = $list = [$list, "user #{id}"]
    def churn(id) = Array.new(20) { |index| "#{id} #{index}" }
    def leak = 500_000.times { |id| churn(id) && keep(id) }
  RUBY

  def test_small_objects_among_garbage
    ["seed:1", "seed:2,sample:512k", "seed:3,locate:portable"].each { |options| assert_found(SMALL, options) }
  end

  def test_under_each_jit
    jit_flags.each { |flags| assert_found(SMALL, "seed:4", flags: flags) }
  end

  def test_after_a_late_start_and_a_restart
    start = "Mwrap.start; Mwrap.stop; Mwrap.start(objects: '256k')\n"

    assert_estimate "app.rb:1", *late(SMALL + start + measure)
  end

  def test_one_long_call_into_c
    assert_found(<<~'RUBY', "seed:5", line: %r{json/common.rb|app.rb:5})
      require "json"
      TEXT = "[#{(['{"a":["b","c"]}'] * 150_000).join(",")}]"
      6_000_000.times { Object.new }
      GC.start
      def leak = $parsed = JSON.parse(TEXT)
    RUBY
  end

  def test_a_leak_into_slots_that_are_free_already
    assert_found(<<~RUBY, "seed:6")
      def leak = 700_000.times { $list = [$list]; 5.times { Object.new } }.then { raise if GC.stat(:heap_allocated_pages) > PAGES * 1.2 }
      PINS = Array.new(1_500_000) { [] }.select.with_index { |_, index| index % 200 == 0 }
      8_000_000.times { Object.new }
      PAGES = GC.stat(:heap_allocated_pages)
    RUBY
  end

  def test_two_threads_and_compaction
    assert_found(<<~RUBY, "seed:7")
      def keep(list) = 60_000.times { list[0] = [list[0]]; 9.times { Object.new } }
      def leak = Array.new(2) { Thread.new([]) { |list| 5.times { keep(list); GC.compact }; list } }.then { $kept = _1.map(&:value) }
    RUBY
  end

  def test_a_steady_heap_shows_no_growth
    bytes = observe(<<~RUBY, env: { "MWRAP" => "seed:8" })
      before = (GC.start; Mwrap.snapshot)
      5_000_000.times { Object.new }
      report((GC.start; Mwrap.snapshot - before).object_bytes)
    RUBY

    assert_operator bytes.abs, :<, 2_500_000
  end

  def test_the_first_ractor_ends_sampling_and_the_report_says_so
    text = observe(<<~RUBY, flags: %w[-W0])
      KEPT = Array.new(200_000) { Object.new }
      Array.new(3) { Ractor.new { 300_000.times { Object.new } } }.each { _1.respond_to?(:take) ? _1.take : _1.join }
      report(Mwrap.snapshot.then { [_1.object_bytes, _1.report.notes] })
    RUBY

    assert_equal [0, ["Ruby's objects are in no row, because the program uses Ractors."]], text
  end

  private

  # Ruby 3.2 does not count objects by the size of their slots.
  def measure
    return MEASURE unless RUBY_VERSION.start_with?("3.2")

    MEASURE.sub(/^ +GC.stat_heap.*/, "GC.stat(:heap_live_slots) * 40")
  end

  def assert_found(program, options, line: "app.rb:1", flags: [])
    assert_estimate(line, *observe(program + measure, env: { "MWRAP" => options }, flags: flags))
  end

  def assert_estimate(line, location, estimate, truth)
    assert_match line, location
    assert_operator truth, :>, 15_000_000
    assert_in_epsilon truth, estimate, 0.25
  end
end
