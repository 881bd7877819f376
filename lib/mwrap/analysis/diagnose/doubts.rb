# frozen_string_literal: true

require_relative "../../support/units"

module Mwrap
  class Diagnosis
    # Reasons why the rows of one process may grow though nothing leaks.
    class Doubts
      # The rest of the process must not have given back more than this share of what the rows gained.
      OFFSET_SHARE = 0.67
      # Of rows that are mostly untouched, this share of what is resident must show in the RSS.
      RESIDENT_SHARE = 0.8
      SLOT_BYTES = 40
      OLDER = "they may be replacing older memory, as in a cache"

      def initialize(subject)
        @subject = subject
        @series = subject.series
        @rows = subject.rows.select(&:steady?)
        @gain = @rows.sum(&:gain)
      end

      # Why the growth is no finding, or nil.
      def excuse
        return if @gain < @subject.least_gain

        reason = if uncollected? && @gain < @subject.snapshot.gc.fetch(:malloc_increase_bytes_limit, 0)
                   "no GC ran, so that may be garbage"
                 elsif replaces_older?
                   "the process as a whole did not, so #{OLDER}#{", or filling memory that was free" if late?}"
                 end
        "#{gained}, but #{reason}. Watch for longer." if reason
      end

      # Why a row that seemed to grow is not among those that do, or nil.
      def turnover
        key, rate = @subject.object_count&.most_denied
        gain = rate.to_i * @subject.hours
        return unless key && gain >= @subject.least_gain

        hidden = @subject.object_count&.hidden_rate(key)
        "In process #{@subject.pid}, #{@subject.lines.line(key)} seemed to gain #{Units.bytes(gain.round)}, but " \
          "Ruby's count of objects did not rise with it. The new ones replace older ones, as in a cache. A table or " \
          "buffer at that line may still be filling" \
          "#{", and #{Units.bytes(hidden)} an hour could leak unseen" if hidden}."
      end

      # What to bear in mind about the findings, or nil.
      def caveat
        return if @gain < @subject.least_gain
        return "No GC ran in process #{@subject.pid}, so what grows there may be garbage." if uncollected?

        "#{gained}, and the RSS did not. They would fit in what an earlier peak left free, or #{OLDER}." if rss_lags?
      end

      private

      def late? = @subject.snapshot.late?

      def gained
        "In process #{@subject.pid}, rows gained about #{Units.bytes(@gain)}, " \
          "most at #{@rows.max_by(&:gain)&.line}"
      end

      def uncollected?
        return false if @subject.exited?

        Growth::Series.later_half(@series.readings).uniq { |reading| reading.facts.fetch("gcs") }.one?
      end

      def replaces_older? = (late? ? rss_lags? && @subject.left_by_peak < offset : shrinkage > offset)
      def offset = @gain * OFFSET_SHARE

      # After a late start the frees of older memory are not seen, so only the RSS and Ruby's own count can tell.
      # Untouched memory is in neither, and a buffer that fills replaces nothing.
      def rss_lags?
        return false if !late? || @rows.select(&:filling?).sum(&:gain) * 2 > @gain

        rss = @subject.change("rss") - @subject.change("bookkeeping")
        rise = [rss, @subject.change("gc.heap_live_slots") * SLOT_BYTES].max.to_i
        rise < @gain * (1 - OFFSET_SHARE) && rise < @rows.sum(&:resident_rate) * @subject.hours * RESIDENT_SHARE
      end

      def shrinkage
        fallen = @series.keys.select { |key| @series.gain(key).negative? }
        rates = fallen.filter_map { |key| @series.trend(key)&.bytes_per_hour }
        -(rates.select(&:negative?).sum * @subject.hours).round
      end
    end
  end
end
