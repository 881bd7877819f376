# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# From Ruby 3.3, a thread's stack is a large block of the line that made the thread.
class DiagnoseThreadsTest < MwrapTest
  include Diagnosing

  def setup = needs_ruby(">= 3.3")
  def test_threads_that_have_ended_have_their_holder_when_sampled = assert_diagnosed("retained_threads", *SAMPLED)
  def test_a_few_threads_are_not_blamed_for_a_leak_of_their_line = assert_diagnosed("native_in_threads")
  def test_threads_that_only_run_need_no_holder = assert_diagnosed("threads")

  def test_threads_in_pools_have_that_holder
    findings = diagnose_fixture("threads_in_pools")["findings"]

    assert_equal([["threads", ["POOLS (Array)", "Array", "Thread"]]], findings.map { _1.values_at("kind", "held_by") })
  end
end
