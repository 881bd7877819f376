# frozen_string_literal: true

require "test_helper"
require "support/snapshot_builder"

$LOAD_PATH.unshift(File.join(Children::ROOT, "lib"))
require "mwrap"
require "mwrap/analysis/report/report"

# Tests of the views: most read snapshots that SnapshotBuilder made.
class ReportTest < MwrapTest
  MB = 1_000_000
  HOUR = 3_600_000
  GEM = "/srv/bundle/ruby/3.4.0/gems/nokogiri-1.18.10-x86_64-linux-gnu/lib/nokogiri.rb"
  LIBRARY_FILE = "/opt/ruby/lib/ruby/3.4.0/set.rb"
  ITSELF = Mwrap::Frames::RUBY_ITSELF

  private

  def snapshot(**facts, &) = Mwrap::Snapshot.new(SnapshotBuilder.new(**facts, &).bytes)
  def save(name = "a.mwrap", **facts, &) = name.tap { write(name, SnapshotBuilder.new(**facts, &).bytes) }
  def live(snapshot, **options) = snapshot.rows(**options).to_h { |row| [row.location, row.live_bytes] }
  def report(*arguments, **options) = succeed(*LAUNCHER, "report", *arguments, **options)
  def json_rows(...) = JSON.parse(report(...).out).fetch("rows")
  def rows_of(*arguments, **options) = json_rows(*arguments, "--format", "json", **options)
  def column(rows, key) = rows.to_h { |row| row.values_at("location", key) }

  def assert_refused(pattern, *arguments)
    result = mwrap(*arguments)
    assert_equal [2, ""], [result.status.exitstatus, result.out], result.to_s
    assert_one_line pattern, result.err
  end

  # One line has each kind of memory, and another has blocks that are mostly not resident.
  def mixed(builder)
    line = builder.line("app.rb", 3)
    builder.site(line, MB, tag: "GET /")
    builder.objects(line, "Order", { 3 => [2 * MB, 50_000, 9000] }, tag: "GET /")
    builder.mapping(line, 9 * MB, 3 * MB)
    builder.site(builder.line("app.rb", 7), 5 * MB)
    builder.nonresident(4 * MB)
  end

  # Two of the application's lines call one line of a gem.
  def typical(builder)
    main = builder.line("app.rb", 20, "<main>")
    keep = builder.line("app.rb", 3, "Object#keep")
    drop = builder.line("app.rb", 7, "Object#drop")
    parse = builder.line(GEM, 50, "Nokogiri.parse")
    set = builder.line(LIBRARY_FILE, 9, "Set#add")
    builder.site(parse, { 0 => [1000, 1], 5 => [8000, 4] }, ruby: [main, keep, parse], tag: "GET /",
                                                            totals: [9500, 6, 1, 100, 1])
    builder.site(parse, 500, ruby: [main, drop, parse], totals: [70_000, 30, 29, 200, 2])
    builder.site(set, 2000, ruby: [main, set], totals: [80_000, 2, 1, 9000, 0])
    builder.site(keep, 40, ruby: [main, keep], tag: "GET /", totals: [400, 100, 99, 0, 99])
    [16, 32].each { |position| builder.site(builder.native(SnapshotBuilder::INTERPRETER, position), 30_000) }
  end
end
