# frozen_string_literal: true

require "rspec/expectations"
require_relative "../mwrap"

module Mwrap
  # For RSpec. docs/check.md describes them.
  module Matchers
    def leak_memory(**options)
      skip("mwrap: #{Platform::PROBLEM}") if Platform::PROBLEM && respond_to?(:skip)
      LeakMemory.new(options)
    end

    def use_memory_under(limit)
      skip("mwrap: #{Platform::PROBLEM}") if Platform::PROBLEM && respond_to?(:skip)
      UseMemoryUnder.new(limit || raise(ArgumentError, "use_memory_under needs a limit"))
    end

    # Compares the most that a block needs at once with a limit.
    class UseMemoryUnder
      include RSpec::Matchers::Composable

      def initialize(limit)
        @limit = limit
      end

      def matches?(block)
        raise ArgumentError, "use_memory_under needs a block: expect { work }.to ..." unless block.respond_to?(:call)

        (@usage = Mwrap.measure_against(@limit, &block)).under_limit?
      end

      def description = "use memory under #{@limit}"
      def failure_message = "expected the block to #{description}\n#{@usage}"
      def failure_message_when_negated = "expected the block not to #{description}\n#{@usage}"
      def supports_block_expectations? = true
      def supports_value_expectations? = false
    end

    # A check that had no verdict fails both `to` and `not_to`.
    class LeakMemory
      def initialize(options)
        @options = options
      end

      def matches?(block) = check(block).leaks?
      def does_not_match?(block) = check(block).clean? # rubocop:disable Naming/PredicatePrefix -- RSpec's name
      def description = "leak memory"
      def failure_message = "expected the block to leak memory\n#{@result}"
      def failure_message_when_negated = "expected the block not to leak memory\n#{@result}"
      def supports_block_expectations? = true
      def supports_value_expectations? = false

      private

      def check(block)
        raise ArgumentError, "leak_memory needs a block: expect { work }.not_to ..." unless block.respond_to?(:call)

        @result = Mwrap.check(**@options, &block)
      end
    end
  end
end

RSpec::Matchers.include(Mwrap::Matchers)
