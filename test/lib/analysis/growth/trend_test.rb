# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/views/formats/html"
require "mwrap/analysis/report/sources"

class TrendTest < ReportTest
  EVEN = (0..24).map { |index| index / 4.0 }.freeze
  THINNED = [0, 1.5, 3, 4, 4.75, 5.25, 5.5, 5.75, 5.9, 6].freeze

  def test_a_trickle_stands_out_beside_a_full_cache
    [EVEN, THINNED].each_with_index do |hours, index|
      record("out#{index}", hours, workers: 3)
      cache, leak = rows_of("out#{index}")

      assert_equal ["cache.rb:1", "plateau", 0], cache.values_at("location", "trend", "bytes_per_hour")
      assert_equal ["leak.rb:1", "growing"], leak.values_at("location", "trend")
      assert_in_epsilon 3 * 5 * MB, leak["bytes_per_hour"], 0.15
    end
    assert_match(/Growing steadily:\n.*\n.* growing  leak\.rb:1\n +grows most in process 3\n\n/, report("out0").out)
    assert_equal "leak.rb:1", rows_of("out0", "--sort", "growth").first["location"]
  end

  def test_noise_seldom_misleads
    random = Random.new(2)
    [EVEN, THINNED].each do |hours|
      caches = Array.new(300) { rate(hours) { |hour| cache(hour) + random.rand(5 * MB) } }
      leaks = Array.new(300) { rate(hours) { |hour| (5 * MB * hour) + random.rand(2 * MB) } }

      assert_operator caches.count(0), :>=, 290
      assert_operator leaks.count { |rate| rate.between?(4 * MB, 6 * MB) }, :>=, 290
    end
  end

  def test_shapes
    assert_equal 0, rate(EVEN) { |hour| [hour, 5].min * 10 * MB }, "a cache that filled late"
    assert_equal 0, rate(EVEN) { |hour| hour < 4.4 ? 0 : 50 * MB }, "one large load"
    assert_equal 0, rate(EVEN) { |hour| hour == 6 ? 90 * MB : MB }, "a spike at the end"
    assert_equal 0, rate([0, 1, 2]) { |hour| cache(hour * 2) }, "three snapshots"
    assert_equal(-MB, rate(EVEN) { |hour| (9 - hour) * MB })
    assert_equal 5 * MB, rate([0, 1, 2]) { |hour| hour * 5 * MB }
    assert_operator rate(EVEN) { |hour| 2**((hour + 0.5) * MB).to_i.bit_length }, :>, MB / 2, "an Array that doubles"
  end

  def test_one_load_is_no_growth_though_a_reading_falls_in_the_middle_of_it
    (1..5).to_a.product([0.1, 0.3, 0.5, 0.7, 0.9]) do |reading, done|
      assert_equal 0, rate(0..6) { |hour| [0, done, 1].fetch((hour <=> reading) + 1) * 50 * MB }, [reading, done]
    end
  end

  def test_two_large_steps_do_not_hide_a_leak_that_is_in_the_others_or_takes_most_of_the_time
    assert_equal 20 * MB, rate(0..6) { |hour| [0, 1, 2, 3, 4, 24, 44].fetch(hour) * MB }.round(-7)
    assert_equal MB, rate([0, 1, 2, 3, 4, 16, 28]) { |hour| [hour - 4, 0].max * MB }
    assert_operator rate(0..200) { |hour| (hour * MB / 10) + (hour % 4 * 10 * MB) }, :>, 0
  end

  def test_a_split_load_does_not_hide_a_leak_after_a_fall_or_a_steady_fall
    rows = [[0, 50, 100, *94..99], [8, 0, 50, *100..105], [0, 50, 100, 95, 90, 85, 80]]

    assert_equal([MB, MB, -5 * MB], rows.map { |row| rate(row.each_index) { |hour| row[hour] * MB } })
  end

  def test_a_leak_of_just_the_least_size_is_not_taken_for_a_split_load
    trend = Mwrap::Growth::Trend.new((0..6).map { _1 * HOUR }, (0..6).map { _1 * MB }, least: 5 * MB)

    assert_equal MB, trend.bytes_per_hour
  end

  def test_a_leak_that_began_late_shows_in_its_third_interval
    assert_equal([0, 0, MB], [5, 4, 3].map { |start| rate(0..6) { |hour| [hour - start, 0].max * MB } })
  end

  def test_the_full_gc_at_exit_does_not_hide_a_leak
    (0..5).each do |hour|
      save("out/#{hour}.mwrap", time: hour * HOUR, occasion: hour == 5 ? "exit" : "periodic") do |builder|
        builder.site(builder.line("leak.rb", 1), (hour * MB) + (hour == 5 ? 0 : 9 * MB))
      end
    end

    assert_equal [MB, "growing"], rows_of("out").first.values_at("bytes_per_hour", "trend")
  end

  def test_two_snapshots_give_a_rate_and_no_verdict
    record("out", [0, 2], workers: 1, garbage: 1)

    assert_equal [5 * MB, nil], rows_of("out").last.values_at("bytes_per_hour", "trend")
  end

  def test_the_timeline_adds_up_the_workers
    record("out", THINNED, workers: 2)
    report = Mwrap::Report.new(Mwrap::Report::Sources.new(["#{folder}/out"]) { |message| flunk message }.histories)
    timeline = Mwrap::Formats::Html.new(report).to_h[:timeline]

    assert_equal [128 << 20], timeline[:rss].uniq
    assert_equal report.live_bytes, timeline[:live].last
    assert_equal([["leak.rb:1", timeline[:times].size]], timeline[:growers].map { [_1[:location], _1[:bytes].size] })
  end

  private

  def cache(hour) = [hour * 40 * MB, 50 * MB].min

  def rate(hours, &)
    Mwrap::Growth::Trend.new(hours.map { |hour| (hour * HOUR).to_i }, hours.map(&).map(&:to_i)).bytes_per_hour
  end

  def record(name, hours, workers:, garbage: 2 * MB)
    random = Random.new(1)
    (1..workers).to_a.product(hours) do |pid, hour|
      save("#{name}/#{pid}-#{hour}.mwrap", pid: pid, time: (hour * HOUR).to_i + (pid * 900)) do |builder|
        builder.site(builder.line("cache.rb", 1), cache(hour).to_i + random.rand(garbage))
        builder.site(builder.line("leak.rb", 1), (hour * 5 * MB).to_i + random.rand(garbage))
      end
    end
  end
end
