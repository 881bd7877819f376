# frozen_string_literal: true

require "test_helper"

# The API, called from where Ruby allows less, or where others wait.
class ContextsTest < MwrapTest
  TURNS = "require #{"#{ROOT}/test/fixtures/turns".dump}".freeze

  def test_a_schedulers_other_tasks_run_during_a_scan_a_dump_and_a_page
    assert_equal [true] * 3, observe(<<~RUBY)
      #{TURNS}
      require "mwrap_rack"
      page = { "REQUEST_METHOD" => "GET", "SCRIPT_NAME" => "", "PATH_INFO" => "/heap_pages", "QUERY_STRING" => "" }
      calls = [-> { Mwrap.leaks }, -> { Mwrap::Heap.dump("heap.json") },
               -> { MwrapRack.new(siblings: false).call(page).first == 200 or abort }]
      report(calls.each(&:call).map { |call| Turns.beside(&call).positive? })
    RUBY
  end
end
