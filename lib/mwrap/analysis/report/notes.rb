# frozen_string_literal: true

require_relative "../../snapshot/features"
require_relative "../../support/units"

module Mwrap
  class Report
    # Warnings about the accuracy of a report's figures.
    class Notes
      EXACT_AGES = 64
      # Fewer objects than this may be missing by chance, or were made as Ruby started.
      LEAST_MISSING = 250_000

      def initialize(report)
        @report = report
        @facts = report.counted.map(&:facts)
      end

      def to_a
        [sampled, objects_sampled, objects_absent, objects_lost, objects_miscounted, *features, late, bypassed, dropped,
         left_out, age, merged, *ended, unmatched, *cores, *@report.symbolizer.problems].compact
      end

      private

      def sum(key) = @facts.sum { |facts| facts.number(key) }
      def cores = CoreFacts.notes(@report.counted, &:figure_notes)
      def features = Features.notes(@report.counted, :pages, :frames)

      def sampled
        gap = @facts.map { |facts| facts.number("sample") }.max.to_i
        "Figures are estimates: about one allocation in each #{gap} bytes was sampled." if gap.positive?
      end

      def objects_sampled
        "Figures for Ruby's objects are estimates, from sampling. `--objects all` records each one." if
          @report.objects_estimated?
      end

      def objects_absent
        problem = @facts.map { |facts| facts.text("objects_problem") }.reject(&:empty?).first
        return "Ruby's objects are in no row, because #{problem}." if problem

        "Only some of the snapshots have Ruby's objects." if @facts.uniq { _1.number("objects").zero? }.size > 1
      end

      def objects_lost
        return if sum("objects_lost").zero?

        "Some samples of objects were given up, for lack of stack or memory, or after a GC that another profiler " \
          "hid: figures for objects may be too low."
      end

      # One long C call can be wholly in or out of the sample, so the estimate is held against Ruby's own count.
      def objects_miscounted
        whole = @report.snapshots.select { |snapshot| snapshot.objects_sampled? && !snapshot.late? }
        marked = whole.sum { |snapshot| snapshot.gc.fetch(:heap_marked_slots, 0) }
        found = whole.sum { |snapshot| Tally.total(snapshot.contents, min_age: 1).objects }
        return if (marked - found).abs < [LEAST_MISSING * whole.size, marked / 3, 1].max

        "Ruby's last GC kept #{Units.count(marked)} objects, and the rows have about #{Units.count(found)}. Sampling " \
          "missed or overrated a burst of them, or they were made under Mwrap.quiet. `--objects 16k` sees each burst."
      end

      def late
        "Tracking began late: memory that is older than that is unknown, and in no figure." if sum("late").positive?
      end

      def bypassed
        names = @report.counted.flat_map(&:bypassed).uniq
        return if names.empty?

        "Calls to #{names.join(", ")} bypass mwrap: blocks that they made are in no figure, and blocks that they " \
          "freed may still count as live."
      end

      def ended
        return [@report.ended.note] unless @report.diff?

        { "OLD" => @report.ended_before.note, "NEW" => @report.ended.note }.compact.map { |pair| pair.join(": ") }
      end

      def dropped
        return if sum("dropped_blocks").zero?

        "#{sum("dropped_blocks")} blocks (#{sum("dropped_bytes")} bytes) were dropped, because the ledger had no " \
          "memory for them: live figures are too low."
      end

      def left_out
        return if sum("stacks_left_out").zero?

        "The stacks or tags of #{sum("stacks_left_out")} allocations had no room or could not be read: " \
          "they are charged to their lines alone."
      end

      def age
        wanted = @report.min_age
        return if wanted <= EXACT_AGES

        step = 1 << (wanted.bit_length - 3)
        return if (wanted % step).zero?

        "Ages from #{EXACT_AGES} are rounded, so a minimum age of #{wanted} acts as #{wanted + (-wanted % step)}."
      end

      # Warns of processes on only one side of a diff, unless no process is on both, as with two separate runs.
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
