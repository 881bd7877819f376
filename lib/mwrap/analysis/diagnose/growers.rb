# frozen_string_literal: true

require_relative "../../support/partition"
require_relative "cause"
require_relative "doubts"
require_relative "rises"
require_relative "threads"
require_relative "unknown_heaps"

module Mwrap
  class Diagnosis
    # Turns the rows that grow into findings: one for each holder, or else for each line of the application.
    class Growers
      # While the GC marks a collection, its stack has a word for each entry. This leaves room for error.
      MARKING_BYTES = 16

      attr_reader :threads, :heaps, :rises

      def initialize(subjects, evidence)
        @evidence = evidence
        @threads = Threads.new(subjects, evidence)
        @heaps = UnknownHeaps.new(subjects)
        @excuses = []
        @caveats = []
        @unsteady = []
        rows = subjects.flat_map { |subject| suspects(subject) }
        @counts = subjects.filter_map(&:object_count)
        @of_threads, @causes = join(rows).partition { |cause| threads.cover?(cause) }
        @rises = Rises.new(subjects, excused? ? [] : @unsteady, found_rows)
      end

      def findings
        @findings ||= @causes.select(&:notable?).map(&:finding) + heaps.findings +
                      (threads.any? ? [threads.finding(@of_threads)] : [])
      end

      # Whether some rows grow, and are only a note.
      def excused? = @excuses.any?
      def notes = [*@excuses, *@caveats, *rises.notes, *(@counts.filter_map(&:note).first if findings.empty?)].compact

      # The bytes an hour of the rows that grow, but too little to be a finding.
      def minor_growth = @causes.reject(&:notable?).flat_map(&:rows).sum(&:bytes_per_hour)

      private

      def found_rows = (@causes.select(&:notable?) + @of_threads).flat_map(&:rows)

      def suspects(subject)
        doubts = Doubts.new(subject)
        reason = doubts.excuse
        @excuses += [doubts.turnover, reason].compact
        return [] if reason

        @caveats << doubts.caveat
        rows = unexcused(subject).reject { side_effect?(_1) }
        @unsteady += rows.reject(&:steady?)
        rows.select { _1.steady? || @evidence.holder(_1) }
      end

      def unexcused(subject)
        tables, others = subject.rows.partition { |row| @evidence.in_tables?(row) }
        evicting, others = others.partition { |row| @evidence.evicts?(row) }
        excuse(tables) do |gain|
          "Ruby's own tables, such as that of frozen Strings, gained #{gain}. Garbage fills them too, so that is no " \
            "finding."
        end
        excuse(evicting) do |gain, line|
          "rows gained #{gain}, most at #{line}, but their holder lost older entries, as a full cache does. " \
            "Watch for longer."
        end
        others
      end

      # The block is given the rows' gain and the line that gained most, and returns the reason.
      def excuse(rows)
        most = rows.max_by(&:gain) or return
        gain = rows.sum(&:gain)
        return if gain < most.subject.least_gain

        @excuses << "In process #{most.subject.pid}, #{yield "about #{Units.bytes(gain)}", most.line}"
      end

      # Ruby's own records grow with its heap, its threads and their depth, whichever line made those grow.
      def side_effect?(row)
        return true if heaps.cover?(row)

        row.key == Frames::RUBY_ITSELF && (threads.any? || row.filling? || heap_grew?(row.subject, row.gain))
      end

      def heap_grew?(subject, gain)
        subject.change("gc.heap_allocated_pages").positive? || subject.kept_objects * MARKING_BYTES >= gain
      end

      def join(rows)
        groups = Partition.of(rows.group_by(&:key).values) { |one, other| together?(one, other) }
        groups.map { |group| Cause.new(group.flatten, @evidence) }
      end

      # Each has the rows of one key. One that does not grow steadily joins by its holder alone.
      def together?(one, other)
        first, second = [one, other].map { |rows| @evidence.holder(rows.fetch(0)) }
        return same_line?(one, other) unless first && second

        first.same?(second) || same_block?(one, other, first, second) ||
          (same_line?(one, other) && first.steps.first == second.steps.first)
      end

      # Unrelated things hang from one class, but what one block of the application makes or keeps belongs together.
      def same_block?(one, other, first, second)
        return false unless first.near?(second)

        row = one.fetch(0)
        ([*first.blocks, row.line] & [*second.blocks, other.fetch(0).line]).any? { row.subject.lines.app?(_1) }
      end

      def same_line?(one, other) = one.fetch(0).line == other.fetch(0).line && [one, other].all? { _1.any?(&:steady?) }
    end
  end
end
