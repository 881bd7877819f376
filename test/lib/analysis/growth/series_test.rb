# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/analysis/diagnose/diagnosis"

# The judge of growth, on seeded series of snapshots a minute apart.
class SeriesTest < ReportTest
  SAMPLE = 512 << 10
  RSS = 270 * MB

  def test_short_series
    { [0, 1, 2, 3, 4, 5, 6] => :growing, [5, 5, 5, 7, 9, 11, 13] => :growing, [0, 1, 2, 3, 4, 5, 999] => :growing,
      [6, 5, 4, 3, 2, 1, 1] => :plateau, [7, 6, 5, 4, 3, 2, 1] => :shrinking, [0, 50, 90, 99, 99, 99, 99] => :plateau,
      [0, 0, 0, 0, 0, 0, 99] => :plateau, [0, 30, 60, 90, 0, 30, 60] => :plateau,
      [90, 91, 92, 93, 44, 45, 46] => :growing, [0, 2, 4, 8, 8, 16] => :growing }.each do |megabytes, verdict|
      assert_equal verdict, trend(megabytes.map { _1 * MB }), megabytes.inspect
    end
  end

  def test_a_leak_in_bursts_with_idle_gaps
    each_seed do |random|
      gap = random.rand(3..6)
      busy = Array.new(24) { |at| at % gap == 1 ? 1 : 0 }

      assert_equal :growing, trend(sums(busy.map { _1 * random.rand((2 * MB)..(4 * MB)) }), work: sums(busy))
    end
  end

  def test_a_leak_whose_traffic_has_stopped_grows_and_a_cache_that_has_filled_does_not
    each_seed do |random|
      last = random.rand(6..16)
      bytes = Array.new(24) { |at| ([at, last].min * MB) + random.rand(MB / 50) }

      assert_equal :growing, trend(bytes, work: Array.new(24) { [_1, last].min })
      assert_equal :plateau, trend(bytes)
    end
  end

  def test_traffic_is_idle_beside_a_native_jobs_mallocs_but_not_beside_a_jits
    { 0 => :growing, MB => :plateau }.each do |code, verdict|
      report = saved(24, parts: ->(at) { { jit: [at, 6].min * code } }) do |at, builder|
        warm = [at, 6].min
        builder.site(builder.line("cache.rb", 1), aged(warm * 3 * MB), totals: [warm * 80_000 * MB, 1, 0, 0, 0])
      end

      assert_equal verdict, report.rows.first.trend
    end
  end

  def test_blocks_are_taken_for_buffers_only_if_about_as_many_objects_were_kept
    { 0 => :native, 100 => :retained, 20_000 => :growing }.each do |objects, kind|
      report = saved(9, facts: ->(at) { { "gc.old_objects": at * objects } }) do |at, builder|
        builder.site(builder.line("a.rb", 1), { 9 => [(at + 1) * 10 * MB, (at + 1) * 100] })
      end

      assert_equal [[kind, "a.rb:1"]], verdicts(report), objects
    end
  end

  def test_a_job_that_grows_until_it_is_killed_is_one_finding_unless_its_line_also_leaks
    { 20 => %i[spike], 9 => %i[native spike] }.each do |own, kinds|
      report = saved(9) do |at, builder|
        builder.site(builder.line("job.rb", 1), aged((at + 1) * 20 * MB))
        builder.run("Export", builder.line("job.rb", 1), (at + 1) * own * MB, finished: false)
      end
      killed = Mwrap::Spikes::Unfinished.new(report.histories.first.newest, gone: true)

      assert_equal kinds.product(["job.rb:1"]), verdicts(report, unfinished: [killed])
    end
  end

  def test_threads_that_were_not_sampled_get_the_line_of_their_unused_vm_stacks
    report = saved(9, parts: ->(at) { { stacks: (at + 1) * MB } }) do |at, builder|
      { "env.rb" => [1, 0], "thread.rb" => [100, 97], "buffers.rb" => [200, 190] }.each do |file, (all, unused)|
        builder.site(builder.line(file, 1), aged((at + 1) * all * MB))
        builder.nonresident((at + 1) * unused * MB) if unused.positive?
      end
    end

    assert_includes verdicts(report), [:threads, "thread.rb:1"]
  end

  def test_a_table_that_doubles
    (20..40).each { |count| assert_equal :growing, trend(Array.new(count) { MB << (_1 + 1).bit_length }), count }
  end

  # A GC runs at every eighth snapshot.
  def test_blocks_that_only_rise_are_a_leak_beside_objects_that_die_at_rare_gcs
    report = saved(20) do |at, builder|
      young = at % 8
      builder.site(builder.line("a.rb", 1), { 0 => [young * MB, 1], 9 => [(1 + at - young) * MB, 1] })
      builder.objects(builder.line("a.rb", 1), "String", { 0 => [young * MB / 2, 1000, 0] })
    end

    assert_equal 60 * MB, report.rows.first.bytes_per_hour
  end

  # The figures of a Hash that leaked keys, as survivors of a GC. Its table doubled before the sixth reading.
  def test_objects_that_grow_are_not_hidden_by_a_dip_in_their_lines_blocks
    blocks = [0, 0, 0, 918, 918, 0, 2097].map { _1 * 1000 }
    objects = [66, 1442, 2753, 3342, 3736, 4850, 6160].map { _1 * 1000 }
    report = saved(7) do |at, builder|
      builder.site(builder.line("a.rb", 1), { 9 => [blocks[at], 1] })
      builder.objects(builder.line("a.rb", 1), "String", { 9 => [objects[at], 1, Integer.sqrt(objects[at] << 16)] })
    end

    assert_equal [:growing, 60], [report.rows.first.trend, report.rows.first.bytes_per_hour.fdiv(MB).round(-1)]
  end

  def test_objects_that_push_out_large_blocks_are_no_growth
    report = saved(13) do |at, builder|
      builder.site(builder.line("a.rb", 1), { 9 => [(at < 9 ? 40 : 29) * MB, 1] })
      builder.objects(builder.line("a.rb", 1), "String", { 9 => [(at + 1) * MB, 1, 100_000] })
    end

    assert_equal :plateau, report.rows.first.trend
  end

  def test_a_buffer_that_fills_between_two_doublings_grows_by_its_resident_part
    report = filling { |at| RSS + (at * MB) }
    finding, = Mwrap::Diagnosis.of(report.histories).findings

    assert_equal [:growing, 60 * MB], [report.rows.first.trend, report.rows.first.bytes_per_hour]
    assert_equal [:retained, 68 * MB, 60 * MB], [finding.kind, finding.bytes, finding.bytes_per_hour]
    assert_match(/32.0 MB of room left. If it is a Hash.* one of Ruby's own tables/, finding.summary)
  end

  def test_a_buffer_that_several_lines_enlarge_grows_at_the_last_of_them
    [1.5, 2].product([*7..24], [%w[a.rb b.rb c.rb], %w[a.rb b.rb]]) do |factor, count, files|
      report, last = passed_around(count, factor, files) { |at| (at + 4) * 5 * MB }
      growing = report.rows.select { _1.trend == :growing }

      assert_equal ["#{last}:1"], growing.map(&:key), [factor, count, files]
      assert_in_delta 300 * MB, growing.first.bytes_per_hour, 100 * MB, [factor, count, files]
    end
  end

  def test_a_buffer_that_another_line_enlarged_and_that_is_now_at_rest_does_not_grow
    report, last = passed_around(13, 2, %w[a.rb b.rb]) { |at| (at < 9 ? 20 : 30) * MB }

    assert_equal ["b.rb", []], [last, report.rows.select { _1.trend == :growing }]
  end

  def test_a_buffer_at_rest_does_not_grow_with_the_leak_of_the_line_that_it_came_from
    assert_equal(["a.rb:1"], growing_beside_buffer(4) { |at| aged((at + (at < 4 ? 21 : 1)) * MB) })
  end

  def test_a_buffer_does_not_come_from_garbage_that_died_at_that_time
    refute_includes growing_beside_buffer(12) { |at| at < 12 ? { 0 => [(at + 8) * MB, 20] } : aged(MB) }, "b.rb:1"
  end

  def test_after_a_late_start_only_resident_growth_must_show_in_the_rss
    untouched = history(9) { |at| [{ late: 1, rss: RSS + (at * MB) }, { "a.rb" => aged(at * 50 * MB) }, at * 49 * MB] }
    replacing = history(9) { |at| [{ late: 1, rss: RSS + (at * MB) }, { "a.rb" => aged(at * 50 * MB) }, at * 48 * MB] }
    fallen = filling(late: 1) { |at| at.zero? ? 2 * RSS : RSS + (at * MB) }

    assert_equal([1, 0, 1], [untouched, replacing, fallen].map { Mwrap::Diagnosis.of(_1.histories).findings.size })
  end

  def test_blocks_that_move_to_used_pages_do_not_grow
    assert_equal :plateau, filling { RSS }.rows.first.trend
  end

  def test_a_full_cache_and_a_leak_seen_through_sampling
    random = Random.new(1)
    caches = Array.new(100) { trend(Array.new(random.rand(5..24)) { sampled(60 * MB, random) }, sample: SAMPLE) }
    leaks = Array.new(100) { trend(sums(Array.new(random.rand(8..24)) { sampled(3 * MB, random) }), sample: SAMPLE) }

    assert_operator caches.count(:growing), :<=, 1
    assert_operator leaks.count(:growing), :>=, 90
  end

  def test_a_cache_that_evicts_beside_a_leak
    each_seed do |random|
      period = random.rand(4..7)
      rows = history(24) do |at|
        facts = { last_major: 1 + (at / period), settled_age: 9 }
        [facts, { "cache.rb" => { 9 => [6 * MB, 1], 3 => [(at % period) * 5 * MB, 1] }, "leak.rb" => aged(at * MB) }]
      end.rows

      assert_equal({ "cache.rb:1" => :plateau, "leak.rb:1" => :growing }, rows.to_h { [_1.location, _1.trend] })
    end
  end

  def test_a_rise_since_the_last_major_gc_is_no_all_clear
    report = history(14) do |at|
      garbage = at < 6 ? (at % 2) * 5 : at - 6
      [{ last_major: 1 + ([at, 6].min / 2), settled_age: 9 }, { "a.rb" => { 9 => [MB, 1], 3 => [garbage * MB, 1] } }]
    end

    assert_nil report.rows.first.trend
    assert_match(/too few major GCs/, report.notes.join)
  end

  def test_garbage_that_keeps_step_with_the_snapshots
    rows = history(9) { |at| [{ "gc.count": at }, { "a.rb" => { 9 => [5 * MB, 1], 0 => [at * MB, 1] } }] }.rows

    assert_equal :plateau, rows.first.trend
  end

  def test_a_leak_is_no_garbage_because_gcs_ran_before_it_began
    gcs = [4, 8, 9, 9, 10, 10, 10]
    rows = history(7) { |at| [{ "gc.count": gcs[at] }, { "a.rb" => { 0 => [[at - 1, 0].max * MB, 1] } }] }.rows

    assert_equal :growing, rows.first.trend
  end

  def test_a_trickle_of_other_work_does_not_hide_a_leak
    assert_equal :growing, trend([0, 4, 8, 12, 16, 16].map { _1 * MB }, work: [0, 10, 20, 30, 40, 42])
  end

  def test_a_late_step_is_no_all_clear
    text = history(9) { |at| [{}, { "a.rb" => aged(at > 5 ? 40 * MB : MB) }] }.to_s.tr("\n", " ")

    assert_match(/No row is growing.*The rows gained 39.0 MB, but none steadily/, text)
  end

  def test_a_few_kilobytes_are_no_finding_and_the_verdict_says_how_many
    report = history(12) { |at| [{}, { "jit.rb" => aged(at * 2000) }] }

    assert_empty report.growers
    assert_includes report.to_s.tr("\n", " "), "Nothing is growing steadily. In 11 min, a leak of under 270.0 kB"
    assert_equal 270_000, report.coverage.smallest_visible_bytes
  end

  def test_a_rise_of_the_rss_that_no_row_explains_is_no_all_clear
    report = history(11) { |at| [{ rss: RSS + (at * 20 * MB) }, { "app.rb" => aged(MB) }] }
    text = report.to_s.tr("\n", " ")

    assert_includes text, "The RSS rose by 200.0 MB, and 200.0 MB of that is unexplained"
    refute_includes text, "Nothing is growing"
    assert_equal 200 * MB, report.coverage.unexplained_bytes
  end

  def test_a_rise_that_the_rows_explain_gets_no_warning
    report = history(11) { |at| [{ rss: RSS + (at * 20 * MB) }, { "app.rb" => aged(at * 18 * MB) }] }

    refute_includes report.to_s, "unexplained"
  end

  def test_growth_that_is_spread_over_many_rows_is_no_all_clear
    report = history(11) { |at| [{}, (1..300).to_h { ["#{_1}.rb", aged(at * 10_000)] }] }

    assert_match(/No row is growing.*All rows together grow by 180.0 MB an hour/, report.to_s.tr("\n", " "))
  end

  private

  def each_seed = (1..20).each { |seed| yield Random.new(seed) }
  def sums(steps) = steps.each_index.map { |at| steps[..at].sum }
  def aged(bytes) = { 9 => [bytes, 1] }
  def sampled(bytes, random) = Array.new(bytes / SAMPLE * 20) { random.rand(20) }.count(0) * SAMPLE

  def trend(bytes, work: bytes.each_index.to_a, **facts)
    history(bytes.size) do |at|
      [{ "gc.total_allocated_objects": work[at] * MB, **facts }, { "a.rb" => aged(bytes[at]) }]
    end.rows.first.trend
  end

  def verdicts(report, **rest) = Mwrap::Diagnosis.of(report.histories, **rest).findings.map { [_1.kind, _1.location] }

  # Under steady traffic. The block builds each snapshot.
  def saved(count, facts: ->(_) { {} }, parts: nil)
    *older, newest = Array.new(count) do |at|
      builder = SnapshotBuilder.new(time: at * 60_000, rss: RSS, "gc.total_allocated_objects": at * MB, **facts[at])
      yield at, builder
      Mwrap::Snapshot.new(builder.bytes(parts ? SnapshotBuilder.breakdown(rss: RSS, **parts[at]) : {}))
    end
    Mwrap::Report.new([Mwrap::Growth::History.new(newest, older)])
  end

  # The block gives each snapshot's RSS.
  def filling(**facts) = history(9) { |at| [{ rss: yield(at), **facts }, { "a.rb" => aged(100 * MB) }, (40 - at) * MB] }

  # From the reading `since`, b.rb has a buffer with 20 MB written. The block gives what a.rb holds.
  def growing_beside_buffer(since)
    report = history(13) do |at|
      [{ rss: RSS + (at * MB) }, { "a.rb" => yield(at), "b.rb" => aged(at < since ? MB : 39 * MB) },
       at < since ? 0 : 18 * MB]
    end
    report.rows.select { _1.trend == :growing }.map(&:key)
  end

  # The files take turns to enlarge one buffer, whose written bytes the block gives. Also returns the last of them.
  def passed_around(count, factor, files)
    size = 21 * MB
    report = history(count) do |at|
      size = (size * factor).round.tap { files = files.rotate } if yield(at) > size
      sites = files.drop(1).to_h { [_1, aged(MB)] }.merge(files.first => aged(size + MB))
      [{ rss: RSS + yield(at) }, sites, size - yield(at)]
    end
    [report, files.first]
  end

  # The block gives each snapshot's facts, what each file's first line holds, and how much of the last is not resident.
  def history(count, &)
    rows = Array.new(count, &)
    saved(count, facts: ->(at) { rows[at].first }) do |at, builder|
      _, sites, nonresident = rows[at]
      sites.each { |file, live| builder.site(builder.line(file, 1), live, totals: [1, 1, 0, 0, 0]) }
      builder.nonresident(nonresident) if nonresident
    end
  end
end
