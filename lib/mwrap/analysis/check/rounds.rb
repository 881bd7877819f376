# frozen_string_literal: true

require_relative "../../support/clock"
require_relative "../../support/units"
require_relative "curve"
require_relative "limits"

module Mwrap
  class Check
    # Calls the checked block, always from the same line, so that each site's stack is the same in every round.
    class Rounds
      FILE = __FILE__
      LARGEST_BATCH = 1024
      # A run that takes its whole time, or all its iterations, has at least this many GCs.
      FEWEST_GCS = 16
      # A run of fixed length cannot wait for a table to settle. So its warm-up must have as much garbage between two
      # GCs as any later round.
      FEWEST_GCS_IF_FIXED = 2 * Curve::SPAN

      attr_reader :count, :seconds, :first_call_seconds

      # Finalizers are the program's code too, and may leak.
      def self.collect(full_mark:) = Native.without_quiet { GC.start(full_mark: full_mark) }

      def initialize(block, progress, limits)
        @block = block
        @progress = progress
        @limits = limits
        @count = @count_at_gc = @gcs = 0
        @seconds = @seconds_at_gc = @first_call_seconds = 0.0
      end

      # Runs until there have been `target` calls in all, or the block returns true between two batches.
      def run(target, &)
        started = Clock.now - seconds
        while count < target
          Mwrap.quiet { collect_if_due }
          repeat((count / 64).clamp(1, [LARGEST_BATCH, target - count, [calls_until_gc, 1].max].min))
          @seconds = Clock.now - started
          @first_call_seconds = seconds if count == 1
          Mwrap.quiet { @progress.show { status } }
          break if Mwrap.quiet(&)
        end
      end

      private

      def status = format("mwrap: checking, %s iterations in %.1f s", Units.count(count), seconds)

      # Ruby's tables, such as that of object ids, grow with the garbage between two GCs. If ever longer rounds brought
      # ever more of it, they would look like a leak.
      def collect_if_due
        Rounds.collect(full_mark: false) if GC.count == @gcs && gc_due?
        return if GC.count == @gcs

        @gcs = GC.count
        @count_at_gc = count
        @seconds_at_gc = seconds
      end

      def gc_due? = calls_until_gc <= 0 || (seconds - @seconds_at_gc) * FEWEST_GCS >= @limits.time

      def calls_until_gc
        between = @limits.iterations&.fdiv(FEWEST_GCS_IF_FIXED)&.ceil || (Limits::ENOUGH_FOR_CLEAN / FEWEST_GCS)
        @count_at_gc + between - count
      end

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
