# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/analysis/growth/reallocations"

class ReallocationsTest < ReportTest
  include Mwrap::Growth

  MB = 1_000_000
  RISING = [*1..7].freeze

  def test_a_buffer_that_never_outlives_a_gc_counts = assert_equal(RISING, counted(RISING))

  def test_a_little_garbage_at_its_line_does_not_hide_it
    assert_equal RISING, counted(RISING, numbers: [1, 40, 2, 9, 30, 90, 60])
  end

  def test_a_buffer_that_was_enlarged_just_after_one_gc_counts
    assert_equal [2, 3, 3, 5, 5, 5, 8], counted([2, 3, 3, 5, 5, 5, 8], survivors: [2, 3, 3, 0, 5, 5, 8])
  end

  def test_garbage_does_not_count
    [counted(RISING, numbers: RISING.map { _1 * 10 }), counted(RISING, majors: [1, 2, 3, 3, 4, 5, 6]),
     counted([1, 2, 3, 5, 4, 6, 7]), counted([0, 0, 0, 0, 0, 1, 2]), counted([3] * 7)].each do |megabytes|
      assert_equal [0] * 7, megabytes
    end
  end

  private

  # The megabytes of a row at each reading, from those of its blocks of any age.
  def counted(all, survivors: [0] * 7, numbers: [1] * 7, majors: RISING)
    readings = all.each_index.map do |at|
      facts = Reading::FACTS.to_h { [_1, 0] }.merge("time" => at * 1000, "last_major" => majors[at])
      blocks = all[at].zero? ? {} : { row: Reading::Blocks.new(Reading::Size.of(all[at] * MB), numbers[at]) }
      Reading.new(facts, {}, { row: survivors[at] * MB }, {}, blocks)
    end
    Reallocations.counted(Series.new(readings)).bytes(:row).map { _1 / MB }
  end
end
