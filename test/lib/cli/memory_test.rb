# frozen_string_literal: true

require "test_helper"
require "support/snapshot_builder"

class MemoryCommandTest < MwrapTest
  PART = { allocator: "glibc", rss: 100_000_000, pss: 90_000_000, malloc: 60_000_000, live: 20_000_000, rounding: 0,
           heap_pages: 10_000_000, jit: 0, stacks: 0, mapped: 0, files: 10_000_000, mwrap: 0 }.freeze

  def test_snapshots_at_exit_of_several_processes
    write("app.rb", "eval('def x = 1', nil, \"odd\\e[31m.rb\"); Process.wait(fork { $kept = 'x' * 30_000_000 })")
    succeed(*LAUNCHER, "--out", "out", RUBY, "app.rb")
    all = json("out")
    text = succeed(*LAUNCHER, "memory", "out", "-n", "0", env: { "COLUMNS" => "60" }).out

    assert_equal [all["rss"]] * 2, [all["processes"].sum { |process| process["rss"] }, all["parts"].values.sum]
    assert_in_delta 30_000_000, all["processes"].map { |process| process["parts"]["live"] }.inject(:-).abs, 1_000_000
    assert(all["processes"].all? { |process| process["compiled_code"]["count"] > 100 })
    assert_includes text, "All 2 processes"
    assert_includes text, "odd\\x1B[31m.rb"
    assert_operator text.lines(chomp: true).map(&:size).max, :<=, 60
  end

  def test_a_periodic_snapshot_has_the_breakdown
    write("app.rb", <<~RUBY)
      def periodic = Dir["out/*.mwrap"].count { File.binread(_1).include?("periodic") }
      $kept = "x" * 30_000_000
      periodic.then { |before| sleep 0.05 until periodic > before }
      exit!(0)
    RUBY
    succeed(*LAUNCHER, "--out", "out", "--every", "1s", RUBY, "app.rb")
    process, = json("out")["processes"]

    assert_operator process["parts"]["live"], :>, 30_000_000
    assert_operator process["explained_share"], :>, 0.98
    assert_nil process.fetch("compiled_code")
  end

  def test_an_older_snapshot_says_what_it_lacks
    old = "#{ROOT}/test/fixtures/snapshots/version-1.mwrap"
    mixed = mwrap("memory", old, build("new"))

    assert_refused(/no breakdown of RSS, because an older mwrap wrote it/, old)
    assert_match(/\Amwrap: skipped process \d+: .*older mwrap/, mixed.err)
    assert_includes mixed.out, "RSS is 100.0 MB, and 80.0% of it is explained"
  end

  def test_doubtful_figures_give_no_verdict
    assert_equal ["fragmentation"], json(build("exact"))["verdicts"]
    assert_empty json(build("dropped", dropped_bytes: 30_000_000))["verdicts"]
    assert_empty json(build("sampled", sample: 8_000_000))["verdicts"]
  end

  def test_damaged_sections_are_refused
    { { "PART" => words(PART.merge(rss: "-1")) } => /PART has a bad number/,
      { "PART" => words(PART.except(:live)) } => /PART lacks a figure/,
      { "PART" => words(PART.merge(jit: 10**19)) } => /parts exceed its RSS/,
      { "PART" => words(errno: 2) } => /smaps could not be read \(No such file/,
      { "MAPS" => [9, 0, 1, 1].pack("w*") } => /MAPS refers to something/,
      { "FILE" => "a\0001\0b" } => /FILE ends inside a record/,
      { "CODE" => "a\0001\0" } => /CODE ends inside a record/ }.each do |sections, message|
      assert_refused message, build("damaged", sections)
    end
    assert_refused(/no snapshot given/)
  end

  def test_without_tracking_it_raises
    result = run_program(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-e", "Mwrap.memory")

    assert_includes result.err, "Mwrap::NotTrackingError"
  end

  private

  def json(*sources) = JSON.parse(succeed(*LAUNCHER, "memory", "--format", "json", *sources).out)
  def words(pairs) = pairs.flatten.map { |word| "#{word}\0" }.join

  def build(name, sections = {}, **facts)
    sections = { "PART" => words(PART), "MAPS" => "", "FILE" => "" }.merge(sections)
    write(name, SnapshotBuilder.new(**facts).bytes(sections))
  end

  def assert_refused(message, *sources)
    result = mwrap("memory", *sources)

    assert_equal [2, "", 1], [result.status.exitstatus, result.out, result.err.lines.size], result.to_s
    assert_match message, result.err
  end
end
