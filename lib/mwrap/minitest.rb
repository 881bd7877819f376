# frozen_string_literal: true

require "minitest"
require_relative "../mwrap"

module Mwrap
  # For Minitest. docs/check.md describes them.
  module Assertions
    # Fails with the report if the block leaks, or if the check had no verdict.
    def assert_no_leaks(message = nil, **options, &block)
      raise ArgumentError, "assert_no_leaks needs a block to run" unless block

      skip("mwrap: #{Platform::PROBLEM}") if Platform::PROBLEM
      result = Mwrap.check(**options, &block)
      assert(result.clean?, message ? "#{message}\n#{result}" : result.to_s)
      result
    end

    # Fails with the lines at the peak, unless the block needs less than `limit` at once. Returns the Measurement.
    def assert_memory_under(limit, message = nil, &)
      skip("mwrap: #{Platform::PROBLEM}") if Platform::PROBLEM
      usage = Mwrap.measure_against(limit || raise(ArgumentError, "assert_memory_under needs a limit"), &)
      assert(usage.under_limit?, -> { [message, "Expected to need under #{limit}.", usage].compact.join("\n") })
      usage
    end
  end
end

Minitest::Assertions.include(Mwrap::Assertions)
