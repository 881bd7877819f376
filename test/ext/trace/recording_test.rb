# frozen_string_literal: true

require "support/traces"

class RecordingTest < MwrapTest
  include TraceHelper

  COUNTS = %w[allocations frees total_bytes].freeze

  def test_the_launcher_says_what_to_run_next_and_nothing_else
    result = mwrap("--trace", "traces", *traced("churn", 1000))

    assert_equal "done\n", result.out
    assert_one_line(%r{`mwrap replay #{folder}/traces`}, result.err)
    assert_equal [result.pid, "exited", [], 1000], replay.values_at("pid", "ending", "notes", "allocations")
  end

  def test_the_launcher_refuses_what_cannot_work_before_the_command_starts
    write("file", "")
    { %w[--trace file/traces] => /cannot write traces/, %w[--trace-limit 1m] => /needs --trace/ }.each do |flags, why|
      result = mwrap(*flags, "echo", "ran")

      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_one_line why, result.err
    end
  end

  def test_the_trace_agrees_with_the_ledger_and_sampling_changes_nothing
    record([fixture("every_call.c")], "dump_path:dump")
    bytes, allocations = dump_rows(File.read("#{folder}/dump")).values.transpose.map(&:sum)
    whole = survey.values_at(*COUNTS)
    pvalloc_rounding = 100 * (-1_000_009 % Etc.sysconf(Etc::SC_PAGESIZE))

    assert_equal [allocations, allocations - 9, bytes + pvalloc_rounding], whole
    record([fixture("every_call.c")], "sample:16m")

    assert_equal whole, survey.values_at(*COUNTS)
  end

  def test_new_and_delete_are_recorded_once_on_every_allocator
    ALLOCATORS.each do |name, library|
      record([fixture("operators.cpp")], preload: library)
      found = survey

      assert_includes 13_000_013..17_000_000, found["total_bytes"], name
      assert_includes 4_000_001..4_300_000, found["final_live_bytes"], name
      assert_equal 0, found["foreign_frees"], name
    end
  end

  def test_at_the_limit_the_trace_ends_and_the_program_runs_on
    result = record(traced("churn", 100_000), "trace_limit:50k")

    assert_equal "done\n", result.out
    assert_one_line(/size limit/, result.err)
    assert_operator File.size(traces.first), :<=, 50 * 1024
    assert_ending "limit", /size limit/
  end

  def test_when_it_cannot_be_written_the_trace_ends_and_the_program_runs_on
    result = record(traced("churn", 100_000), rlimit_fsize: 50_000)

    assert_equal "done\n", result.out
    assert_one_line(/cannot be written: File too large/, result.err)
    assert_ending "write_failed", /could not be written/
  end

  def test_with_no_memory_the_trace_ends_and_the_program_runs_on
    result = record(traced("starve", 200_000))

    assert_equal "done\n", result.out
    assert_match(/the trace .* ends here.*no memory/, result.err)
    assert_ending "no_memory", /no memory/
  end

  def test_ruby_survives_stack_overflows_while_it_allocates
    write("app.rb", <<~RUBY)
      def dive = [1].each { ("x" * 999) && dive }
      def overflow
        dive
      rescue SystemStackError
        1
      end
      p Array.new(20) { Thread.new { overflow }.value + Fiber.new { overflow }.resume }.sum
    RUBY

    assert_equal "40\n", record([RUBY, "--disable-gems", "app.rb"]).out
    assert_equal [1, 0], survey.values_at("ending", "missed_calls")
  end

  def test_a_killed_process_leaves_its_whole_chunks
    assert_equal 9, record(traced("kill", 100_000)).status.termsig
    assert_ending "open", /was killed/
    assert_includes 100_000..200_000, survey["calls"]
  end

  def test_exec_begins_another_trace
    record(traced("exec", 20_000))

    assert_equal [0, 1], traces.map { survey(_1)["ending"] }.sort
  end

  def test_an_idle_ruby_can_be_replayed_while_it_runs
    env = ENVIRONMENT.merge(PRELOAD, "MWRAP" => "trace:#{folder}/traces")
    IO.popen([env, RUBY, "-e", '$kept = "x" * 50_000_000; $stdin.read', { unsetenv_others: true }], "w") do
      600.times { traces.any? { File.size(_1) > 1000 && survey(_1)["peak_live_bytes"] > 5e7 } ? break : sleep(0.2) }

      assert_operator assert_ending("open", /still runs/).dig("allocators", 0, "peak_rss_bytes"), :>, 5e7
    end
  end

  def test_each_fork_of_a_busy_process_can_be_replayed_alone
    result = record(traced("fork", 1000))
    children = traces.reject { File.basename(_1).to_i == result.pid }

    assert_equal ["done\n", "", 12], [result.out, result.err, children.size]
    children.each { assert_equal [1, 1000, 0], survey(_1).values_at("ending", "allocations", "foreign_frees") }
    alone = replay(children.first)

    assert_operator alone["inherited_bytes"], :>=, 10_000_000
    assert_match(/is a fork/, alone["notes"].join)
    assert_match(/largest of 13 traces/, replay["notes"].join)
  end

  def test_threads_with_small_stacks_free_each_others_blocks
    assert_equal "done\n", record(traced("threads", 20_000)).out
    found = replay

    assert_equal [6, 0, 0], found.values_at("threads", "foreign_frees", "missed_calls")
    assert_includes 24_000..24_010, found["allocations"]
    assert_in_epsilon 10_000_000, found.dig("allocators", 0, "peak_rss_bytes"), 0.15
  end

  private

  def assert_ending(ending, note)
    replay.tap do |found|
      assert_equal [ending, false], found.values_at("ending", "cut_short")
      assert_match note, found["notes"].join
    end
  end
end
