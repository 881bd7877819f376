# frozen_string_literal: true

require_relative "../../support/units"
require_relative "../growth/coverage"
require_relative "../growth/reallocations"

module Mwrap
  class Diagnosis
    # The line that rose most and is in no finding, since it did not rise steadily or nothing of it lasted.
    class Rises
      # A table shows only its doublings if its pages were resident before.
      IN_STEPS = "but not steadily. That may be garbage, a cache that has filled, or a leak in bursts or in a table " \
                 "that doubles: watch for longer."
      REALLOCATED = "in blocks that were new at a reading. That may be work under way, or a buffer that is " \
                    "reallocated as it leaks: see whether `mwrap report` shows more there later."
      Rise = Struct.new(:subject, :key, :gain, :meaning)

      # `unsteady` are Rows, and `found` has the keys that are in a finding.
      def initialize(subjects, unsteady, found)
        all = unsteady.map { |row| Rise.new(row.subject, row.key, row.late_gain, IN_STEPS) } +
              subjects.flat_map { |subject| reallocated(subject) }
        @largest = all.select { |rise| !found.include?(rise.key) && notable?(rise) }.max_by(&:gain)
      end

      def gain = @largest&.gain || 0

      def note
        rise = @largest or return
        "In process #{rise.subject.pid}, #{rise.subject.lines.line(rise.key)} gained about #{Units.bytes(gain)}, " \
          "#{rise.meaning}"
      end

      private

      def notable?(rise) = rise.gain >= [rise.subject.least_gain, Growth::Coverage::LEAST_UNEXPLAINED].max

      def reallocated(subject)
        gains = Growth::Reallocations.gains(subject.series).except(Lines::SMALL)
        gains.map { |key, gain| Rise.new(subject, key, gain, REALLOCATED) }
      end
    end
  end
end
