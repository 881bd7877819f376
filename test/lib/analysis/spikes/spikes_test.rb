# frozen_string_literal: true

require "lib/report_helper"

class SpikesTest < ReportTest
  def test_a_script_with_no_tags_gets_the_lines_of_its_peak
    write("app.rb",
          "def spike = Array.new(20) { Array.new(50_000) { Object.new } }.size\nspike\nKEPT = 'k' * 9_000_000")
    succeed(*LAUNCHER, *%w[--out out], RUBY, "app.rb")
    row = spikes("out")["rows"].first

    assert_equal [nil, "app.rb:1", true], row.values_at("tag", "location", "finished")
    assert_in_epsilon 48 * MB, row["lines"].first["peak_bytes"], 0.25
  end

  # Each run keeps all that it allocates, so about half of the sampled peaks are above the exact count.
  def test_a_runs_lines_never_come_to_more_than_its_peak
    write("app.rb", <<~RUBY)
      require "mwrap"
      GC.disable
      40.times { |n| Mwrap.tag("run \#{n}") { Array.new(100 + n) { "x" * 3000 } + Array.new(50) { "y" * 3000 } } }
    RUBY
    succeed(*LAUNCHER, *%w[--out out --objects off], RUBY, "app.rb")
    rows = spikes("out")["rows"].select { _1["tag"] }

    assert_equal 40, rows.size
    rows.each { |row| assert_includes 0..9, row["peak_bytes"] - row["lines"].sum { _1["peak_bytes"] }, row }
  end

  def test_what_was_loaded_at_boot_is_no_spike_beside_tagged_work
    save { |builder| builder.site(builder.line("boot.rb", 1), 300 * MB, totals: [300 * MB, 1, 0, 300 * MB, 0]) }
    save("b.mwrap", pid: 101) { |builder| builder.run("GET /", builder.line("app.rb", 1), 9 * MB) }

    assert_equal([["GET /", 9 * MB]], spikes("a.mwrap", "b.mwrap")["rows"].map { _1.values_at("tag", "peak_bytes") })
  end

  def test_text_shows_what_is_unfinished_or_unsure_beyond_the_limit_and_stays_text
    save do |builder|
      builder.run("big\e", builder.line("a\e.rb", 1), 90 * MB)
      builder.run("small", builder.line("b.rb", 1), 80 * MB)
      builder.run("going", builder.line("c.rb", 1), MB, finished: false)
      builder.run("unseen", builder.line("d.rb", 1), 0, unsure: 70 * MB)
    end
    text = succeed(*LAUNCHER, *%w[spikes a.mwrap -n 1]).out

    assert_match(/big\\x1B\n +~90.0 MB at a\\x1B.rb:1\n.*going \(not finished\).*unseen \(up to ~70.0 MB\)/m, text)
    assert_includes text, "1 more are smaller"
  end

  def test_a_folder_says_who_left_no_exit_snapshot
    save("out/1.mwrap", pid: 1, occasion: "exit")
    save("out/2.mwrap", pid: 2, occasion: "rise") { _1.run("Job", _1.line("job.rb", 4), 9 * MB, finished: false) }
    save("out/3.mwrap", pid: 3, occasion: "start")
    save("out/4.mwrap", pid: 3, occasion: "exit", started: SnapshotBuilder::FACTS[:time] + 1)
    answer = spikes("out")

    assert_equal([[2, false]], answer["unfinished"].map { _1.values_at("pid", "gone") })
    assert_match(/Process 2 .* was killed, or is still running.*running Job .* at job.rb:4/, answer["notes"].first)
  end

  def test_older_snapshots_and_damaged_ones
    assert_nil spikes("#{ROOT}/test/fixtures/snapshots/version-1.mwrap")["rows"].first.fetch("tag")
    { { "HELD" => [99, 0, 0, 1, 1] } => /HELD refers/, { "HELD" => [1, 0, 2**63, 1, 1] } => /unknown kind/,
      { "RUNS" => ([0] * 10) + [1] } => /HELD does not match/, { "TAGS" => [99, 0, 0, 0] } => /TAGS refers/ }
      .each do |tables, pattern|
      write("bad.mwrap", SnapshotBuilder.new { typical(_1) }.bytes(tables.transform_values { _1.pack("w*") }))
      assert_refused pattern, "spikes", "bad.mwrap"
    end
  end

  private

  def spikes(*sources) = JSON.parse(succeed(*LAUNCHER, "spikes", *sources, "--format", "json").out)
end
