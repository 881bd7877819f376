# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/analysis/growth/reallocations"

class ReallocationsTest < ReportTest
  include Mwrap::Growth

  RISING = [*1..7].freeze

  def test_a_buffer_that_never_outlives_a_gc = assert_equal(6, gain(RISING))
  def test_a_snapshot_may_lack_it = assert_equal(6, gain([1, 2, nil, 4, 5, 6, 7]))
  def test_one_that_was_freed_is_left_out = assert_nil(gain([1, 2, 3, 4, 5, 6, nil]))
  def test_a_little_garbage_does_not_hide_it = assert_equal(6, gain(RISING, young: [1, 3, 2, 40, 9, 90, 60]))
  def test_a_buffer_enlarged_just_after_one_gc = assert_equal(6, gain(RISING, survivors: [1, 2, 3, 0, 5, 6, 7]))
  def test_what_the_survivors_show_is_left_out = assert_nil(gain(RISING, survivors: RISING))

  def test_garbage_is_left_out
    assert_nil gain(RISING, young: RISING.map { _1 * 10 })
    assert_nil gain(RISING, majors: [1, 2, 3, 3, 4, 5, 6])
    assert_nil gain([1, 2, 3, 5, 4, 6, 7])
    assert_nil gain([1, 1, 1, 9, 9, 9, 9])
    assert_nil gain([nil, nil, 3, 4, 5, 6, 7])
  end

  private

  def gain(bytes, survivors: [0] * 7, young: [1] * 7, majors: RISING)
    readings = bytes.each_with_index.map do |all, at|
      facts = Reading::FACTS.to_h { [_1, 0] }.merge("time" => at * 1000, "last_major" => majors[at])
      Reading.new(facts, {}, { row: survivors[at] }, {}, all ? { row: Reading::Blocks.new(all, young[at]) } : {})
    end
    Reallocations.gains(Series.new(readings))[:row]
  end
end
