# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# Blocks that only fill. Each Ruby keeps its own tables in other places.
class DiagnoseTablesTest < MwrapTest
  include Diagnosing

  def test_a_leak_of_keys_is_one_finding = assert_only_finding("retained_keys", "retained", "SEEN (Hash)")
  def test_a_table_of_c_code_is_not_taken_for_rubys = assert_only_finding("native_table", "native", nil)

  def test_a_hash_that_fills_may_stop_whatever_its_keys_are
    assert_match(/it may stop once it is full/, findings_of(<<~RUBY).fetch(0)["summary"])
      SEEN = {}
      def add = SEEN[SEEN.size % 2000 == 0 ? SEEN.size.to_s.ljust(1000).freeze : SEEN.size] = true
      270_000.times { add }
      steadily(10_000) { add }
    RUBY
  end

  def test_a_buffer_is_not_held_by_the_older_memory_of_its_line
    assert_only_finding("retained_beside_older", "retained", "LOG (String)")
  end

  def test_tables_that_garbage_fills_are_only_a_note
    answer = diagnose_fixture("healthy_tables")

    assert_empty answer["findings"]
    assert_match(/Ruby's own tables, .* gained about \S+ [kM]B/, answer["notes"].join)
  end

  private

  def assert_only_finding(name, kind, holder)
    answer = diagnose_fixture(name)

    assert_equal [[kind, guilty_line(name), holder]],
                 answer["findings"].map { [_1["kind"], _1["location"], _1.dig("held_by", 0)] }, answer
  end
end
