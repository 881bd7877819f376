# frozen_string_literal: true

require_relative "../../support/units"
require_relative "../growth/coverage"
require_relative "../growth/reallocations"

module Mwrap
  class Diagnosis
    # The lines that rose and that no finding explains, since they did not rise steadily or nothing of them lasted.
    class Rises
      # A table shows only its doublings if its pages were resident before.
      IN_STEPS = "but not steadily. That may be garbage, a cache that has filled, or a leak in bursts or in a table " \
                 "that doubles: watch for longer."
      REALLOCATED = "in blocks that were new at a reading. That may be work under way, or a buffer that is " \
                    "reallocated as it leaks: see whether `mwrap report` shows more there later."
      Rise = Struct.new(:pid, :line, :gain)

      # `unsteady` are Rows, and `found` are the Rows that are in a finding.
      def initialize(subjects, unsteady, found)
        keys = found.map(&:key)
        in_steps = unsteady.select { |row| !keys.include?(row.key) && large_step?(row) }
        @in_steps = in_steps.map { |row| Rise.new(row.subject.pid, row.line, row.late_gain) }
        @reallocated = subjects.flat_map { |subject| reallocated(subject, found + in_steps) }
      end

      def gain = (@in_steps + @reallocated).sum(&:gain)
      def notes = [note(@in_steps, IN_STEPS), note(@reallocated, REALLOCATED)].compact

      private

      def large_step?(row) = row.late_gain >= [row.subject.least_gain, Growth::Coverage::LEAST_UNEXPLAINED].max

      # What is told of the same line may be the gain of its other blocks alone.
      def reallocated(subject, told)
        Growth::Reallocations.gains(subject.series).except(Lines::SMALL).filter_map do |key, gain|
          explained = told.select { |row| row.subject == subject && row.key == key }.sum(&:gain)
          Rise.new(subject.pid, subject.lines.line(key), gain) if gain >= subject.least_gain && gain > explained * 2
        end
      end

      def note(rises, meaning)
        most, *others = rises.group_by(&:line).values.sort_by { |own| -own.sum(&:gain) }
        return unless most

        more = ", and #{Units.plural(others.size, "other line")} #{size(others.flatten)}" if others.any?
        where = Units.processes(rises.map(&:pid).uniq)
        "In #{where}, #{most.fetch(0).line} gained about #{size(most)}#{more}, #{meaning}"
      end

      def size(rises) = Units.bytes(rises.sum(&:gain))
    end
  end
end
