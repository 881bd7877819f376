# frozen_string_literal: true

require "support/late_start"

# The check's clock is replaced by one that gives each call 1.5 ms and the readings no time, unless a test changes that.
class CheckShortcutTest < MwrapTest
  include LateHelper

  PRELUDE = <<~RUBY
    Mwrap::Check
    $calls, $readings, $call_seconds, $reading_seconds = 0, 0, 0.0015, 0
    Mwrap::Clock.singleton_class.prepend(Module.new { def now = $calls * $call_seconds + $readings * $reading_seconds })
    Mwrap::Check::Readings.prepend(Module.new { def record(calls) = super.tap { $readings += 1 } })
    $kept, $cache, $noise = [], {}, []
    def check(**options)
      Mwrap.check(**options) do
        $calls += 1
        $noise << "n" * 900 if $calls == 5500 # It leaves one site unclear until the time is up.
        yield
      end
    end
  RUBY

  def test_a_plain_leak_does_not_wait_for_an_unclear_site_and_says_what_it_could_not_see
    verdicts, iterations, notes = observe(<<~RUBY)
      #{PRELUDE}
      result = check { $kept << "x" * 900 }
      report result.leaks.map(&:verdict), result.iterations, result.notes.join
    RUBY

    assert_equal [:growing], verdicts
    assert_operator iterations, :<, 9000
    assert_match(/cache that takes over 6,[01]\d\d calls to fill.*Another leak, in fewer than one call of/, notes)
  end

  # The first stack looks like a full cache, and the second is too new to have a shape.
  def test_a_leak_whose_caller_changes_late_in_the_run_keeps_its_size
    assert_in_epsilon 9000, late(<<~RUBY), 0.3
      #{PRELUDE}
      def keep = $kept << "x" * 9000
      report check { $calls < 4000 ? keep : [1].each { keep } }.leaks.sum(&:bytes_per_iteration)
    RUBY
  end

  def test_a_cache_that_has_just_filled_gives_a_larger_one_the_time_to_fill
    assert_empty observe(<<~RUBY)
      #{PRELUDE}
      large, small = Array.new(6500), Array.new(4000)
      result = check do
        large[$calls % large.size] = "x" * 900
        small[$calls % small.size] = Array.new(100)
      end
      report result.found.map(&:to_h)
    RUBY
  end

  def test_a_leak_on_the_line_of_a_cache_that_has_just_filled_gets_its_verdict
    assert_equal ["growing"], observe(<<~RUBY)
      #{PRELUDE}
      ring = Array.new(4000)
      result = check { $kept.push("x" * 900, Object.new, Object.new) && ring[$calls % 4000] = Array.new(100) }
      report result.leaks.map { _1.verdict.name }.uniq
    RUBY
  end

  # The clock leaves out what naming a leak takes, apart from its calls.
  def test_slow_calls_and_slow_readings_leave_time_to_name_the_leak_within_twice_the_time
    [0.002, 0.009, 0.03].each do |call_seconds|
      holders, seconds = observe(<<~RUBY)
        #{PRELUDE}
        $call_seconds, $reading_seconds = #{call_seconds}, 0.15
        result = check { $kept << "x" * 900 }
        report result.leaks.map { _1.held_by.first }, result.seconds
      RUBY

      assert_equal ["$kept"], holders
      assert_includes 7..9.2, seconds
    end
  end

  # The smaller cache can fill in time. The larger needs only the calls that a clean run gets, after a slow first one.
  def test_no_cache_is_called_a_leak_to_save_little_time
    [[0.0062, 0.15, 1024, 0], [0.001, 0.6, 2000, 2400]].each do |call_seconds, reading_seconds, entries, loading|
      assert_empty late(<<~RUBY), "#{call_seconds} s a call"
        #{PRELUDE}
        $call_seconds, $reading_seconds = #{call_seconds}, #{reading_seconds}
        result = check do
          $calls += #{loading} if $cache.empty?
          ($cache[$calls] = "x" * 900) && $cache.size > #{entries} && $cache.shift
        end
        report result.found.map(&:to_h)
      RUBY
    end
  end

  def test_a_run_of_few_calls_gets_no_short_round_to_make_it_longer
    assert_operator observe(<<~RUBY), :<, 14
      #{PRELUDE}
      $call_seconds = 0.8
      report check { $kept << "x" * 900 }.seconds
    RUBY
  end

  def test_a_clean_run_waits_less_for_single_small_steps_than_for_a_large_one
    small, large = [900, 2_000_000].map { |bytes| observe(<<~RUBY) }
      #{PRELUDE}
      result = check { $kept << "x" * #{bytes} if $calls == 3000 }
      report result.clean? && result.seconds
    RUBY

    assert_includes 6.5..8, small
    assert_operator large, :>, 10
  end

  def test_a_leak_that_shows_only_when_the_short_round_is_due_does_not_interrupt_every_later_round
    assert_operator observe(<<~RUBY), :<, 30
      #{PRELUDE}
      check do
        $noise << "n" * 900 if $calls == 3000
        $kept << "x" * 900 if $calls > 2800
      end
      report $readings
    RUBY
  end

  def test_a_leak_that_is_allowed_does_not_shorten_the_run
    assert_operator observe(<<~RUBY), :>=, 10_000
      #{PRELUDE}
      report check(allow: "String") { $kept << "x" * 900 }.iterations
    RUBY
  end

  def test_a_cache_that_fills_just_before_the_short_round_is_no_leak
    assert_empty observe(<<~RUBY)
      #{PRELUDE}
      report check { ($cache[$calls] = "x" * 900) && $cache.size > 5950 && $cache.shift }.found.map(&:to_h)
    RUBY
  end

  def test_a_cache_of_random_keys_that_has_begun_to_slow_gets_the_whole_time
    assert_operator observe(<<~RUBY), :>=, 10_000
      #{PRELUDE}
      random = Random.new(1)
      report check { $cache[random.rand(6000)] ||= "x" * 900 }.iterations
    RUBY
  end
end
