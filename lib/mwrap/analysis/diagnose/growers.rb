# frozen_string_literal: true

require_relative "../../support/partition"
require_relative "cause"
require_relative "doubts"
require_relative "threads"
require_relative "unknown_heaps"

module Mwrap
  class Diagnosis
    # Turns the rows that grow into findings: one for each holder, or else for each line of the application.
    class Growers
      attr_reader :threads, :heaps, :notes

      def initialize(subjects, evidence)
        @evidence = evidence
        @threads = Threads.new(subjects, evidence)
        @heaps = UnknownHeaps.new(subjects)
        @notes = []
        rows = subjects.flat_map { |subject| suspects(subject) }
        @of_threads, @causes = join(rows).partition { |cause| threads.cover?(cause) }
      end

      def findings
        all = @causes.select(&:notable?).map(&:finding) + heaps.findings
        threads.any? ? all << threads.finding(@of_threads) : all
      end

      # The bytes an hour of the rows that grow, but too little to be a finding.
      def minor_growth = @causes.reject(&:notable?).flat_map(&:rows).sum(&:bytes_per_hour)

      private

      def suspects(subject)
        doubts = Doubts.new(subject)
        excuse = doubts.excuse
        (excuse || doubts.caveat)&.then { |note| @notes << note }
        excuse ? [] : subject.rows.select { |row| (row.steady? || @evidence.holder(row)) && !side_effect?(row) }
      end

      # Ruby's own records grow with its heap and its threads, whichever line made those grow.
      def side_effect?(row)
        return true if heaps.cover?(row)

        row.key == Frames::RUBY_ITSELF && (threads.any? || row.subject.change("gc.heap_allocated_pages").positive?)
      end

      def join(rows)
        by_key = rows.group_by(&:key)
        lines = by_key.transform_values { |own| lines_of(own) }
        groups = Partition.of(rows.uniq(&:key)) do |one, other|
          together?([one, other], lines.fetch(one.key).intersect?(lines.fetch(other.key)))
        end
        groups.map { |group| Cause.new(group.flat_map { |row| by_key.fetch(row.key) }, @evidence) }
      end

      def together?(pair, share_a_line)
        holders = pair.filter_map { |row| @evidence.holder(row) }
        return true if holders.size == 2 && holders.fetch(0).same?(holders.fetch(1))

        share_a_line && holders.uniq { |holder| holder.steps.first }.size < 2
      end

      # The application's blocks that keep the memory of one key's rows, and their own line if they grow steadily.
      def lines_of(rows)
        row = rows.fetch(0)
        blocks = @evidence.holder(row)&.blocks.to_a.select { |block| row.subject.lines.app?(block) }
        rows.any?(&:steady?) ? [*blocks, row.line] : blocks
      end
    end
  end
end
