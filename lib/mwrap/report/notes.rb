# frozen_string_literal: true

module Mwrap
  class Report
    # Says where a report's figures are less than exact.
    class Notes
      EXACT_AGES = 64

      def initialize(report)
        @report = report
        @facts = report.counted.map(&:facts)
      end

      def to_a = [sampled, late, dropped, left_out, age, merged, unmatched, *@report.symbolizer.problems].compact

      private

      def sum(key) = @facts.sum { |facts| facts.number(key) }

      def sampled
        gap = @facts.map { |facts| facts.number("sample") }.max.to_i
        "Figures are estimates: about one allocation in each #{gap} bytes was sampled." if gap.positive?
      end

      def late
        "Tracking began late: blocks that are older than that are unknown, and in no figure." if sum("late").positive?
      end

      def dropped
        return if sum("dropped_blocks").zero?

        "#{sum("dropped_blocks")} blocks (#{sum("dropped_bytes")} bytes) were dropped, because the ledger had no " \
          "memory for them: live figures are too low."
      end

      def left_out
        return if sum("stacks_left_out").zero?

        "The stacks or tags of #{sum("stacks_left_out")} allocations were left out for lack of room: " \
          "they are charged to their lines alone."
      end

      def age
        wanted = @report.min_age
        return if wanted <= EXACT_AGES

        step = 1 << (wanted.bit_length - 3)
        return if (wanted % step).zero?

        "Ages from #{EXACT_AGES} are rounded, so a minimum age of #{wanted} acts as #{wanted + (-wanted % step)}."
      end

      # Two runs share no process, and then nobody expects them to.
      def unmatched
        old = identities(@report.before.to_a)
        new = identities(@report.snapshots)
        return if !old.intersect?(new) || old.sort == new.sort

        sides = { "OLD" => old - new, "NEW" => new - old }.reject { |_, only| only.empty? }
        lists = sides.map { |side, only| "#{only.map { |_, pid, _| pid }.join(", ")} only in #{side}" }
        "The processes differ: #{lists.join("; ")}. All that those hold counts as a change."
      end

      def identities(snapshots) = snapshots.map { |snapshot| snapshot.facts.identity }

      def merged
        count = @report.snapshots.size
        "#{count} processes are added up. What a fork inherited counts in each process that has it." if count > 1
      end
    end
  end
end
