# frozen_string_literal: true

require_relative "../../snapshot/features"
require_relative "../../support/units"
require_relative "residue"

module Mwrap
  class Check
    # What a check could not see, and what may have misled it.
    class Notes
      RARE = 4000
      LEAST_FILLED = 1 << 20
      TRANSACTION = "ActiveRecord::ConnectionAdapters::TransactionState"

      def initialize(result, run, residue, rare_bytes)
        @result = result
        @leaks = result.found
        @snapshot = result.snapshot
        @run = run
        @verdicts = run.verdicts
        @residue = residue
        @rare_bytes = rare_bytes
      end

      def to_a
        [transaction, lineless, rare_stacks, limit, scan, cache, steps, filling, reach, ractors, attached, room,
         @result.leaks? ? @residue.doubt : @residue.note, *Features.notes([@snapshot], :pages, :heap, :frames)].compact
      end

      private

      def transaction
        return if @leaks.none? { |leak| leak.objects.key?(TRANSACTION) }

        "An open transaction keeps a little for each one inside it, and Rails runs each test in one. " \
          "If that is the cause, pass `allow: \"TransactionState\"`."
      end

      def lineless
        return if @leaks.none? { |leak| leak.frames.empty? && leak.held_by }

        "Ruby gave no line for some objects, such as those that `Time.now` or `clone` make. " \
          "They may be part of another leak that has the same holder."
      end

      def rare_stacks
        return if @rare_bytes < 1

        "The same lines gain about #{Units.bytes(@rare_bytes.round)} more an iteration, through stacks that are too " \
          "rare to judge. A longer run would tell."
      end

      def limit
        supply = Supplies::NAMES[@run.ending]
        return "The run was stopped, because the code was using up the process's #{supply}." if supply
        return unless @run.ending == :memory

        "The run was stopped at its limit of #{Units.bytes(@run.limits.max_memory)} of growth."
      end

      def scan
        problem = @verdicts.scan_problem if @result.leaks?
        problem ||= "tracking began late, so freed memory counts as a holder" if @snapshot.late? && mostly_unheld?
        "Whether these blocks are reachable is unknown, so what is called growing may be lost: #{problem}." if problem
      end

      # Objects cannot be lost, nor can a table that only gets larger.
      def mostly_unheld?
        @leaks.select(&:growing?).any? do |leak|
          parts = leak.parts.empty? ? [leak] : leak.parts
          unheld = parts.select { |part| part.held_by.nil? && part.blocks_per_iteration.positive? }
          unheld.sum(&:bytes_per_iteration) * 2 > leak.bytes_per_iteration
        end
      end

      # A full cache shows in one flat round if it gained many blocks or objects, and otherwise only much later.
      def cache
        rates = @leaks.select(&:growing?).map { |leak| leak.blocks_per_iteration + leak.objects.values.sum }
        return if rates.empty?

        last = @run.readings.iterations
        calls = @run.last_round_start
        calls = (last / Curve::DOUBLING).floor if rates.any? { |rate| rate * (last - calls) < Curve::MISSED_BLOCKS }
        "A cache that takes over #{Units.count(calls)} calls to fill could look the same. A longer run would tell."
      end

      def steps
        return unless @result.clean? && @verdicts.process_steps?

        "Memory rose in a few small steps at different lines, as Ruby's own tables make it do. " \
          "A longer run would tell that from a table that leaks."
      end

      # No site grew, so these are pages of blocks that were there before.
      def filling
        curve = @verdicts.part(:live) if @result.clean? && @result.allowed.empty?
        return unless curve && curve.shape == :rising && curve.recent_growth >= LEAST_FILLED

        "A large buffer or table fills by #{Units.bytes(curve.per_iteration.ceil)} an iteration. That is a leak " \
          "unless it also deletes entries. A longer run would tell."
      end

      def reach
        rarest = Units.count(@result.iterations / 4)
        another = @result.leaks? && @verdicts.unclear?
        return "Another leak, in fewer than one call of #{rarest}, could go unseen." if another
        return unless @result.clean?
        return "Some sites stopped growing only near the end of the run." if @verdicts.levelled?

        short = " in so short a run" if @result.iterations < RARE
        "A leak in fewer than one call of #{rarest} could go unseen#{short}. " \
          "So could #{Units.bytes(2 * Residue::LEAST_BYTES)} of RSS that has no site."
      end

      def ractors
        return if Census.whole?

        "Since this process started a Ractor, Ruby hides most objects. A leak of small ones could go unseen."
      end

      def attached
        return unless @result.clean? && @snapshot.late? && Object.const_defined?(:FFI)

        "If ffi attached `malloc` before tracking began, calls to it went unseen. Run under `mwrap` to see them."
      end

      def room
        return unless @result.leaks? && @snapshot.facts.number("stacks_left_out").positive?

        "Some stacks had no room, or could not be read in a Ractor or after a callback, so their line stands alone."
      end
    end
  end
end
