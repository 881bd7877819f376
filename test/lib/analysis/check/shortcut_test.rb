# frozen_string_literal: true

require "test_helper"

# The check's clock is replaced by one that gives each call 1.5 ms, and the readings no time.
class CheckShortcutTest < MwrapTest
  PRELUDE = <<~RUBY
    Mwrap::Check
    $calls = 0
    Mwrap::Clock.singleton_class.prepend(Module.new { def now = $calls * 0.0015 })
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
    assert_match(/cache that takes over 6,[67]\d\d calls to fill.*Another leak, in fewer than one call of/, notes)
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
      $readings = 0
      Mwrap::Check::Readings.prepend(Module.new { def record(calls) = super.tap { $readings += 1 } })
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
      report check { ($cache[$calls] = "x" * 900) && $cache.size > 6600 && $cache.shift }.found.map(&:to_h)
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
