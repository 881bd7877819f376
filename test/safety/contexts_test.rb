# frozen_string_literal: true

require "test_helper"

# The API, called from where Ruby allows less, or where others wait.
class ContextsTest < MwrapTest
  TURNS = "require #{"#{ROOT}/test/fixtures/turns".dump}".freeze

  def test_the_first_call_may_come_from_a_trap
    dump = RUBY_VERSION >= "3.4" ? "heap.gz" : "heap.json" # An older zlib takes a Mutex.
    { "(Mwrap.snapshot - Mwrap.snapshot).to_s" => "live", "Mwrap.leaks.to_s" => "lost", "Mwrap.memory.to_s" => "RSS",
      "Mwrap.tag('job') { Mwrap.usage }.to_s" => "peak_mb", "Mwrap.start.to_s" => "false",
      "Mwrap::Heap.why(ARGV).to_s" => "ARGV", "Mwrap::Heap.dump('#{dump}', redact: true)" => dump }
      .each do |call, text|
      assert_includes observe("trap(:USR1) { report #{call} }; Process.kill(:USR1, $$)"), text
    end
  end

  def test_a_trap_that_interrupts_the_loading_of_a_file_that_it_needs_does_not_hang
    assert_equal ThreadError, observe(<<~RUBY)
      $VERBOSE = nil
      Mwrap.const_get(:Loading).const_set(:TRAP_SECONDS, 0.1)
      trap(:USR1) { report error_from { Mwrap::Heap.dump("heap.json") } }
      TracePoint.trace(:class) { |point| point.path.end_with?("atomic_file.rb") && point.disable && Process.kill(:USR1, $$) }
      Mwrap.snapshot
    RUBY
  end

  def test_no_other_task_runs_where_a_trap_interrupted_one
    assert_equal 0, observe(<<~RUBY)
      #{TURNS}
      trap(:USR1) { Mwrap.leaks.to_s && Mwrap::Heap.dump("heap.json") }
      report(Turns.beside { Process.kill(:USR1, $$) })
    RUBY
  end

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
