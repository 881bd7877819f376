# frozen_string_literal: true

require "lib/report_helper"
require "support/late_start"

# Blocks that the ledger never saw: older than tracking, or made by calls that bypass it.
class UnseenBlocksTest < ReportTest
  include LateHelper

  def test_blocks_older_than_tracking_are_unknown
    memory, text = late(<<~RUBY)
      older = Array.new(40_000) { "x" * 1000 }
      Mwrap.start
      Mwrap.memory.then { report _1.to_h, _1.to_s }
    RUBY

    assert_operator memory[:parts][:unknown], :>, 40 * MB
    assert_equal [0, nil, memory[:rss]], [memory[:parts][:kept], memory[:verdict], memory[:parts].values.sum]
    assert_match(/MB .*unknown: blocks older than tracking/, text)
    refute_match(/freed/, text)
  end

  def test_late_and_launched_processes_add_up
    [0, 1].each { |late| write("out/#{late}.mwrap", bytes(pid: late + 1, late: late)) }
    parts = JSON.parse(succeed(*LAUNCHER, *%w[memory out --format json]).out)["parts"]

    assert_equal [89 * MB, 89 * MB, 200 * MB], [*parts.values_at("kept", "unknown"), parts.values.sum]
  end

  def test_bypassed_calls_are_noted_and_leave_no_verdict_on_fragmentation
    plain, bypassed = ["", "mallocx, tc_malloc"].map { |names| results(bytes(bypassed: names)) }

    assert_equal [:fragmentation, nil], [plain.first.verdict, bypassed.first.verdict]
    plain.each { |result| refute_match(/bypass/, result.to_s) }
    bypassed.each do |result|
      [result.notes.join, result.to_s].each { assert_match(/Calls to mallocx, tc_malloc bypass mwrap/, _1) }
    end
  end

  private

  def bytes(**facts)
    sections = { **SnapshotBuilder.breakdown, "SCAN" => "\0", "LOST" => "" }
    SnapshotBuilder.new(**facts) { |builder| typical(builder) }.bytes(sections)
  end

  def results(bytes)
    snapshot = Mwrap::Snapshot.new(bytes)
    [snapshot.memory, snapshot.report, Mwrap::Leaks.new([[bytes.size, bytes].pack("Qa*")])]
  end
end
