# frozen_string_literal: true

require_relative "../growth/coverage"
require_relative "finding"

module Mwrap
  class Diagnosis
    # The processes whose heap pages mwrap does not know. A leak of objects shows there only as mappings with no site.
    class UnknownHeaps
      # Ruby's record of a page is a block of less than this share of the page.
      RECORD_SHARE = 0.05
      SUMMARY = "Mappings that have no site grow. That is most likely Ruby's heap, whose objects mwrap cannot see " \
                "on this Ruby."
      ADVICE = "`mwrap check` names the objects that some code retains, and `mwrap heap top` can read a file of " \
               "ObjectSpace.dump_all. If the process is still warming up, watch for longer."

      def initialize(subjects)
        @subjects = subjects.select { |subject| subject.watched? && subject.snapshot.why_off(:pages) }
        @rates = @subjects.to_h { |subject| [subject, rate(subject)] }.select { |_, rate| rate.positive? }
      end

      def gain = @rates.sum { |subject, rate| rate * subject.hours }.round

      # Whether the row may be no more than the records of new pages, which go to whichever line needed one.
      def cover?(row) = @subjects.include?(row.subject) && row.gain < rise(row.subject) * RECORD_SHARE

      def findings
        return [] if @rates.empty?

        [Finding.new(:growing, gain, bytes_per_hour: @rates.values.sum, pids: @rates.keys.map(&:pid),
                                     summary: SUMMARY, advice: ADVICE)]
      end

      private

      def sizes(subject) = subject.series.readings.map { |reading| reading.parts.fetch("mapped", 0) }
      def with_sites(subject) = subject.rows.select(&:mapped?).sum(&:gain)
      def rise(subject) = sizes(subject).then { |all| all.fetch(-1) - all.fetch(0) } - with_sites(subject)

      def rate(subject)
        least = [subject.least_gain, Growth::Coverage::LEAST_UNEXPLAINED, with_sites(subject) / 2].max
        trend = Growth::Trend.new(subject.series.times, sizes(subject), least: least)
        return 0 unless trend.judged? && rise(subject) >= least

        trend.bytes_per_hour - (with_sites(subject) / subject.hours).round
      end
    end
  end
end
