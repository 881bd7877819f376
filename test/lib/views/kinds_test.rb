# frozen_string_literal: true

require "lib/report_helper"

# Each view shows the sum of blocks, objects and mappings, and its parts.
class KindsTest < ReportTest
  KEYS = %w[memory_bytes live_bytes object_bytes objects mapped_bytes nonresident_bytes].freeze

  def setup = save(objects: 1 << 20) { |builder| mixed(builder) }

  def test_text
    text = report("a.mwrap", env: { "COLUMNS" => "100" }).out.gsub(/\s+/, " ")

    assert_includes text, "~11.0 MB of memory: 6.0 MB live in 2 blocks (4.0 MB not resident), ~2.0 MB in ~50,000 " \
                          "objects, 3.0 MB mapped"
    assert_match(/memory malloc objects mapped .*~6.0 MB 1.0 MB ~2.0 MB 3.0 MB 1 app.rb:3 .*:7 4.0 MB is not res/, text)
    assert_includes text, "objects are estimates"
  end

  def test_exact_objects_have_no_mark
    save(objects: 1) { |builder| mixed(builder) }

    refute_match(/~|estimate/, report("a.mwrap").out)
  end

  def test_json_and_sorting
    rows = rows_of("a.mwrap")

    assert_equal([[6 * MB, MB, 2 * MB, 50_000, 3 * MB, 0], [5 * MB, 5 * MB, 0, 0, 0, 4 * MB]],
                 rows.map { _1.values_at(*KEYS) })
    assert_equal "app.rb:7", rows_of("a.mwrap", "--sort", "live").first["location"]
    assert_equal({ "(blocks from malloc)" => 6 * MB, "(mappings)" => 3 * MB, "Order" => 2 * MB },
                 column(rows_of("a.mwrap", "--by", "class"), "memory_bytes"))
    assert_equal 3 * MB, column(rows_of("a.mwrap", "--by", "tag"), "memory_bytes")["GET /"]
    assert_equal({ "app.rb:3" => 5 * MB, "app.rb:7" => 0 },
                 column(rows_of("a.mwrap", "--min-age", "2"), "memory_bytes"))
  end

  def test_diff_and_folded
    save("empty.mwrap", objects: 1 << 20)
    row = JSON.parse(succeed(*LAUNCHER, *%w[diff a.mwrap empty.mwrap --format json]).out)["rows"].last

    assert_equal [-6 * MB, -MB, -2 * MB, -50_000, -3 * MB, 0], row.values_at(*KEYS)
    assert_includes report(*%w[a.mwrap --format folded]).out, "app.rb:3 6000000\n"
  end

  def test_go_reads_the_labels_of_pprof
    report(*%w[a.mwrap --format pprof -o a.pb.gz])
    tags = succeed(*%w[go tool pprof -tags -unit=byte a.pb.gz]).out

    assert_equal({ "Order" => 2, "malloc" => 6, "mapped" => 3, "object" => 2, "GET /" => 3 },
                 tags.scan(/(\d+)\.0B \(.*\): (.*)$/).to_h { |bytes, label| [label, Integer(bytes) / MB] })
  end

  def test_an_estimate_is_held_against_rubys_own_count
    save(objects: 1 << 20, "gc.heap_marked_slots": 900_000) { |builder| mixed(builder) }

    assert_match(/kept 900,000 objects, and the rows have about 50,000/, report("a.mwrap").out.tr("\n", " "))
  end
end
