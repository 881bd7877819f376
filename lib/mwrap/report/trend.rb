# frozen_string_literal: true

module Mwrap
  class Report
    # How fast one row of one process is growing now: 0 if it has levelled off, or only wavers.
    # Garbage that waits for a GC makes single snapshots jump, so every claim is held against the noise.
    class Trend
      HOUR = 3_600_000.0
      # How many standard errors a slope must be from 0. High, because there are thousands of rows.
      CERTAINTY = 5
      # A change of less than this share of the row is none.
      LEAST_CHANGE = 0.002
      # With fewer points, noise cannot be told from a bend.
      ENOUGH = 6

      attr_reader :bytes_per_hour

      # Times are milliseconds, rising, and at least two.
      def initialize(times, bytes)
        @judged = times.size > 2
        @bytes_per_hour = 0
        return if bytes.all?(bytes.first)

        @all = Points.new(times.map { |time| (time - times[0]) / HOUR }, bytes.map(&:to_f))
        @bytes_per_hour = (@judged ? rate : @all.slope).round
      end

      # Two points cannot tell growth from a plateau.
      def judged? = @judged

      private

      def noise = @noise ||= @all.noise

      def rate
        bytes = @all.bytes
        return (bytes[-1] - bytes[0]) / @all.span if climbs_in_steps?(bytes)

        recent = later_half
        slope = recent.slope
        return 0.0 if (slope * recent.span).abs <= bytes[-1] * LEAST_CHANGE

        steady?(recent, slope) && !levelled?(recent, slope) ? slope : 0.0
      end

      def later_half = @all.last([@all.hours.count { |hour| hour >= @all.span / 2 }, 3].max)

      # In noise, half the run may be too little to be sure. The whole may be enough, if the half agrees.
      def steady?(recent, slope)
        return true if slope.abs > recent.error(noise) * CERTAINTY

        whole = @all.slope
        whole.abs > @all.error(noise) * CERTAINTY && (slope / whole).between?(0.5, 2.0) &&
          @all.misfit < @all.flat_misfit / 2
      end

      # A rise and then a flat end fits the points better than one line does.
      def levelled?(recent, slope)
        return flat?(recent.last(2), slope, 0.0) if @all.size < ENOUGH

        bar = recent.misfit - (noise * noise * CERTAINTY * 3)
        2.step(recent.size - 1, [recent.size / 8, 1].max).any? do |count|
          recent.bent_misfit(count) < bar && flat?(recent.last(count), slope, noise)
        end
      end

      def flat?(tail, slope, noise) = tail.slope / slope < 0.2 || tail.slope.abs < tail.error(noise) * 2

      # An Array or Hash that leaks is flat between doublings, each pause about twice the last.
      def climbs_in_steps?(bytes)
        steps = (1...bytes.size).reject { |index| bytes[index] == bytes[index - 1] }
        return false if steps.size < 3 || steps.any? { |index| bytes[index] < bytes[index - 1] * 1.1 }

        next_step_due?(steps[-2], steps[-1])
      end

      def next_step_due?(before, last)
        hours = @all.hours
        last - before > 1 && hours[-1] - hours[last] <= (hours[last] - hours[before]) * 2
      end
    end
  end
end
