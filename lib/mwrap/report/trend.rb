# frozen_string_literal: true

module Mwrap
  class Report
    # How fast one row of one process is growing now: 0 if it has levelled off, or only wavers.
    # It works with medians, because garbage that waits for a GC makes single snapshots jump.
    class Trend
      HOUR = 3_600_000.0
      # How many standard errors a slope must be from 0. High, because there are thousands of rows.
      CERTAINTY = 4
      # A change of less than this share of the row is none.
      LEAST_CHANGE = 0.002

      attr_reader :bytes_per_hour

      # Times are milliseconds, rising, and at least two.
      def initialize(times, bytes)
        @bytes = bytes
        @hours = bytes.all?(bytes.first) ? [] : times.map { |time| (time - times.fetch(0)) / HOUR }
        @bytes_per_hour = @hours.empty? ? 0 : rate.round
      end

      # Two points cannot tell growth from a plateau.
      def judged? = @bytes.size > 2

      private

      def rate
        return slope(0) unless judged?
        return (@bytes[-1] - @bytes[0]) / @hours[-1] if climbs_in_steps?

        half = start_of(0.5, 3)
        recent = slope(half)
        return 0.0 if (recent * span(half)).abs <= LEAST_CHANGE * @bytes[-1] || levelled?(recent)

        steady?(recent, half) ? recent : 0.0
      end

      # In noise, half the run may be too little to be sure. The whole may be enough, if the half agrees.
      def steady?(recent, half)
        return true if recent.abs > CERTAINTY * error(half)

        whole = slope(0)
        whole.abs > CERTAINTY * error(0) && (recent / whole).between?(0.6, 2) && recent.abs > 2 * error(half)
      end

      # The end is flat, and further from the recent slope than noise explains.
      def levelled?(recent)
        [start_of(0.2, 3), start_of(0, @bytes.size < 6 ? 2 : 3)].uniq.any? do |tail|
          last = slope(tail)
          last / recent < 0.2 && (@bytes.size < 6 || (recent - last).abs > CERTAINTY * error(tail))
        end
      end

      # An Array or Hash that leaks is flat between doublings, each pause about twice the last.
      def climbs_in_steps?
        steps = (1...@bytes.size).reject { |index| @bytes[index] == @bytes[index - 1] }
        return false if steps.size < 3 || steps.any? { |index| @bytes[index] < @bytes[index - 1] * 1.1 }

        *pauses, last = [*steps, -1].each_cons(2).map { |pair| @hours[pair[1]] - @hours[pair[0]] }
        steps[-1] - steps[-2] > 1 && last.to_f <= 2 * pauses.fetch(-1)
      end

      # Where the last share of the run starts, given at least so many points.
      def start_of(share, points)
        [@hours.index { |hour| hour >= @hours[-1] * (1 - share) }.to_i, @hours.size - points].min
      end

      def span(start) = @hours[-1] - @hours[start]

      # Theil-Sen. Of many points, only pairs half the window apart are taken, to stay linear.
      def slope(start)
        count = @hours.size - start
        gaps = count > 12 ? [count / 2] : (1...count).to_a
        median(gaps.flat_map { |gap| (start...@hours.size - gap).map { |index| between(index, index + gap) } })
      end

      def between(from, to) = (@bytes[to] - @bytes[from]) / [@hours[to] - @hours[from], 1 / HOUR].max

      def error(start)
        hours = @hours.drop(start)
        mean = hours.sum(0.0) / hours.size
        noise / Math.sqrt(hours.sum(0.0) { |hour| (hour - mean) * (hour - mean) })
      end

      # A standard deviation, from how far points lie off the line between their neighbours.
      # The largest misses are left out: they are the bends, such as where a cache filled.
      def noise
        @noise ||= begin
          misses = (1..@bytes.size - 2).map { |index| miss(index) }.sort
          usual = misses.first([misses.size * 3 / 4, 1].max)
          1.6 * usual.sum(0.0) / usual.size
        end
      end

      def miss(index)
        ((between(index - 1, index) - between(index - 1, index + 1)) * (@hours[index] - @hours[index - 1])).abs
      end

      def median(values)
        sorted = values.sort
        (sorted[(sorted.size - 1) / 2] + sorted[sorted.size / 2]) / 2
      end
    end
  end
end
