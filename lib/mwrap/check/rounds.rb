# frozen_string_literal: true

module Mwrap
  class Check
    # Calls the checked block, always from the same line, so that a site keeps one stack.
    class Rounds
      FILE = __FILE__
      LARGEST_BATCH = 1024

      attr_reader :count, :seconds

      def initialize(block, progress)
        @block = block
        @progress = progress
        @count = 0
        @seconds = 0.0
      end

      # Until there have been `target` calls in all. Between batches, the block may end the round.
      def run(target, &)
        started = Gauge.now - seconds
        while count < target
          repeat((count / 64).clamp(1, [LARGEST_BATCH, target - count].min))
          @seconds = Gauge.now - started
          Mwrap.quiet { @progress.show { status } }
          break if Mwrap.quiet(&)
        end
      end

      private

      def status = format("mwrap: checking, %s iterations in %.1f s", Formats::Units.count(count), seconds)

      def repeat(calls)
        last = count + calls
        while @count < last
          @block.call
          @count += 1
        end
      end
    end
  end
end
