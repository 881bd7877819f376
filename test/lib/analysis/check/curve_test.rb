# frozen_string_literal: true

require "test_helper"
require "mwrap"
require "mwrap/analysis/check/check"

# Shapes of growth, read at the uneven distances that a check uses.
class CheckCurveTest < MwrapTest
  Curve = Mwrap::Check::Curve
  LENGTHS = (0..60).map { |step| (20_000 * (1.05**step)).round }.freeze

  def test_steady_rare_and_random_leaks_rise_wherever_the_run_ends
    random = Random.new(1)
    events = Array.new(4000) { random.rand(400_000) }.sort

    assert_equal([:rising], shapes { |calls| [calls * 32, calls] })
    assert_equal([:rising], shapes { |calls| [calls / 1000 * 32, calls / 1000] })
    assert_equal([:rising], shapes { |calls| events.bsearch_index { |at| at > calls }.then { [_1 * 64, _1] } })
  end

  def test_a_table_that_doubles_rises_wherever_the_run_ends
    assert_equal([:rising], shapes { |calls| [8 << calls.bit_length, 1] })
  end

  def test_rare_pieces_of_the_mark_stack_are_no_leak_but_frequent_blocks_of_their_size_are
    assert_equal([:settled], shapes { |calls| [calls / 1000 * 4008, calls / 1000] })
    assert_equal([:rising], shapes { |calls| [calls / 100 * 4008, calls / 100] })
    assert_equal([:rising], shapes { |calls| [calls / 1000 * 4000, calls / 1000] })
  end

  def test_a_cache_that_has_filled_is_never_rising
    assert_equal(%i[levelled settled], shapes { |calls| [calls, 14_000].min.then { [_1 * 100, _1] } })
  end

  def test_a_few_stray_entries_of_a_full_cache_are_no_leak_but_a_rare_leak_beside_it_is
    strays = ->(calls) { [6000, 12_000, 19_000].count { _1 <= calls } }

    assert_equal([:settled], shapes { |calls| ([calls, 2000].min + strays[calls]).then { [_1 * 2048, _1] } })
    assert_equal([:rising], shapes { |calls| ([calls, 2000].min + (calls / 500)).then { [_1 * 2048, _1] } })
  end

  def test_a_full_cache_whose_entries_differ_by_a_few_bytes_is_no_leak_but_a_buffer_beside_it_is
    cached = ->(calls) { [calls, 1000].min }

    assert_equal([:settled], shapes { |calls| [(cached[calls] * 80) + (calls.bit_length * 13), cached[calls]] })
    assert_equal([:rising], shapes { |calls| [(cached[calls] * 80) + (1 << calls.bit_length), cached[calls]] })
  end

  def test_a_cache_of_large_blocks_hides_no_small_leak
    cached = ->(calls) { [calls / 30, 100].min }

    refute_includes shapes { |calls| [(cached[calls] << 20) + (calls / 10), cached[calls] + (calls / 640)] }, :settled
    refute_includes shapes { |calls| [(cached[calls] << 20) + (calls * 10), cached[calls] + 1] }, :settled
  end

  def test_a_cache_that_fills_ever_more_slowly_is_never_rising
    refute_includes shapes { |calls| (5000 * (1 - Math.exp(-calls / 5000.0))).round.then { [_1 * 100, _1] } }, :rising
  end

  def test_batches_that_are_dropped_are_never_rising
    [100, 512, 777, 1000].each do |size|
      refute_includes shapes { |calls| [calls % size * 1000, calls % size] }, :rising
    end
  end

  def test_a_leak_shows_through_noise
    assert_equal([:rising], shapes { |calls| [(calls * 32) + (calls % 1000 * 50), calls + (calls % 1000)] })
  end

  def test_one_late_allocation_is_no_more_than_a_doubt
    assert_equal(%i[unclear settled], shapes { |calls| calls < 19_000 ? [0, 0] : [4096, 1] })
  end

  def test_a_table_that_has_just_doubled_does_not_make_the_leak_on_its_line_seem_to_slow
    assert_equal([:rising], shapes { |calls| [(calls * 8) + (64 << calls.bit_length), calls] })
  end

  def test_a_table_is_in_doubt_beside_a_full_cache_but_not_beside_rubys_own_blocks
    keys = Mwrap::Check::SiteKeys
    table = curve(20_000) { |calls| [8 << calls.bit_length, 1] }
    filled = curve(20_000) { |calls| [calls, 13_000].min.then { [_1 * 100, _1] } }
    verdicts = [keys::LINE, keys::RUBY_ITSELF].map do |kind|
      Mwrap::Check::Verdicts.new({ keys.key(keys::LINE, 1, 1) => table, keys.key(kind, 2, 2) => filled })
    end

    assert_equal(%i[undecided growing], verdicts.map { _1.verdict(keys.key(keys::LINE, 1, 1)) })
  end

  def test_one_late_step_on_the_line_of_a_full_cache_is_no_leak_but_a_table_that_keeps_doubling_is
    keys = Mwrap::Check::SiteKeys
    table, cache = [1, 2].map { |stack| keys.key(keys::STACK, stack, 1) }
    filled = curve(20_000) { |calls| [calls, 3000].min.then { [_1 * 100, _1] } }
    stepped = curve(20_000) { |calls| calls < 12_000 ? [8 << [calls, 5000].min.bit_length, 2] : [900_000, 4] }
    doubling = curve(40_000) { |calls| [8 << calls.bit_length, 2] }
    verdicts = [stepped, doubling].map { Mwrap::Check::Verdicts.new({ table => _1, cache => filled }).verdict(table) }

    assert_equal %i[undecided growing], verdicts
  end

  def test_a_few_small_steps_of_the_whole_process_are_no_leak_but_large_or_many_are
    key = Mwrap::Check::SiteKeys::PROCESS
    steps = ->(calls) { [0, 4, 8, 20].fetch([60, 180, 400].count { _1 <= calls }) }
    curves = [curve(700) { [steps[_1] << 10, 32] }, curve(700) { [steps[_1] << 15, 32] },
              curve(700) { [8 << _1.bit_length, 32] }]
    verdicts = curves.map { Mwrap::Check::Verdicts.new({ key => _1 }) }

    assert_equal([[nil, true], [:growing, false], [:growing, false]],
                 verdicts.map { [_1.verdict(key), _1.process_steps?] })
  end

  private

  def shapes(&) = LENGTHS.map { |length| curve(length, &).shape }.uniq

  def curve(length)
    readings = [1.37, 1.49, 1.31, 1.43, 1.53].cycle.take(10).inject([length]) { |all, by| [(all[0] / by).round, *all] }
    Curve.new(readings.map { |calls| Curve::Point.new(calls, *yield(calls)) })
  end
end
