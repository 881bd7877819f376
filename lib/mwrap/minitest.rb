# frozen_string_literal: true

require "minitest"
require_relative "../mwrap"

module Mwrap
  # For Minitest. docs/check.md has the options.
  module Assertions
    # Fails with the report if the block leaks, or if the check had no verdict.
    def assert_no_leaks(message = nil, **options, &block)
      raise ArgumentError, "assert_no_leaks needs a block to run" unless block

      result = Mwrap.check(**options, &block)
      assert(result.clean?, message ? "#{message}\n#{result}" : result.to_s)
      result
    end
  end
end

Minitest::Assertions.include(Mwrap::Assertions)
