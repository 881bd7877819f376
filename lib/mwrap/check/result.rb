# frozen_string_literal: true

module Mwrap
  class Check
    # What a check found. Each list of findings is largest first.
    class Result
      REMEDIES = { memory: "Raise max_memory (--max-memory).", time: "Raise max_time (--max-time).",
                   iterations: "Ask for more iterations.", decided: "Ask for more iterations." }.freeze
      RARE = 4000

      attr_reader :iterations, :seconds, :allowed, :undecided, :notes, :snapshot

      # Why the run cannot be called clean although no leak was found, or nil.
      attr_reader :doubt

      def initialize(findings, allowance, inquiry, naming)
        @iterations = inquiry.rounds.count
        @seconds = inquiry.seconds.round(2)
        @ending = inquiry.ending
        @snapshot = naming.snapshot
        @allowed, others = findings.partition { |finding| allowance.cover?(finding) }
        @undecided, @leaks = others.partition { |finding| finding.verdict == :undecided }
        @doubt = (find_doubt if @leaks.empty?)
        @notes = [limit_note(inquiry), scan_note(inquiry.verdicts), reach_note(inquiry.verdicts), room_note].compact
      end

      # It is never empty merely because the check could not tell.
      def leaks = doubt ? raise(Inconclusive, to_s) : @leaks

      def leaks? = @leaks.any?
      def clean? = @leaks.empty? && conclusive?
      def conclusive? = doubt.nil?
      def to_s(width: Formats::Text::WIDTH) = Mwrap.quiet { Text.new(self, @leaks, width).to_s }
      def inspect = "#<#{self.class} iterations=#{iterations} #{doubt ? "inconclusive" : "leaks=#{@leaks.inspect}"}>"

      def to_h
        { iterations: iterations, leaks: @leaks.map(&:to_h), conclusive: conclusive?, seconds: seconds,
          allowed: allowed.map(&:to_h), undecided: undecided.map(&:to_h), notes: [*doubt, *notes] }
      end

      private

      def find_doubt
        return "The ledger ran out of memory, so some blocks went unseen." if dropped?

        reason = shortcoming
        "#{reason} #{REMEDIES[@ending || :time]}" if reason
      end

      def shortcoming
        return "That is too few to tell warm-up from a leak." if iterations < Limits::FEWEST
        return "Some sites still grew, but as a cache may that is filling." if undecided.any?

        "The process reached the memory limit, with no site to blame." if @ending == :memory && allowed.empty?
      end

      def dropped? = snapshot.facts.number("dropped_blocks").positive?

      def limit_note(inquiry)
        return unless @ending == :memory

        "The run was stopped at its limit of #{Formats::Units.bytes(inquiry.limits.max_memory)} of growth."
      end

      def scan_note(verdicts)
        problem = verdicts.scan_problem if leaks?
        if snapshot.late? && @leaks.any?(&:growing?)
          problem ||= "tracking began late, so freed memory counts as a holder"
        end
        "Whether these blocks are reachable is unknown, so what is called growing may be lost: #{problem}." if problem
      end

      def reach_note(verdicts)
        return unless clean?
        return "Some sites stopped growing only near the end of the run." if verdicts.levelled?

        "A leak in fewer than one call of #{iterations / 4} could go unseen in so short a run." if iterations < RARE
      end

      def room_note
        return unless snapshot.facts.number("stacks_left_out").positive?

        "There was no room for some stacks, so their line stands alone."
      end
    end
  end
end
