# frozen_string_literal: true

module Mwrap
  module Growth
    # How fast one row of one process is growing now: 0 if it has levelled off or only fluctuates. Uncollected garbage
    # makes single snapshots jump, so every slope is tested against the noise.
    class Trend
      HOUR = 3_600_000.0
      # How many standard errors a slope must be from 0. High, because there are thousands of rows.
      CERTAINTY = 5
      # A change of less than this share of the row's size is ignored.
      LEAST_CHANGE = 0.002
      # With fewer points, noise cannot be told from a bend.
      ENOUGH = 6

      attr_reader :bytes_per_hour

      # `times` are in milliseconds and ascending. There must be at least two.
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

      # Whether the slope is significant in the later half, or else over the whole run with the later half agreeing.
      def steady?(recent, slope)
        return true if slope.abs > recent.error(noise) * CERTAINTY

        whole = @all.slope
        whole.abs > @all.error(noise) * CERTAINTY && (slope / whole).between?(0.5, 2.0) &&
          @all.misfit < @all.flat_misfit / 2
      end

      # Whether a rise followed by a flat end fits the points better than one straight line.
      def levelled?(recent, slope)
        return flat?(recent.last(2), slope, 0.0) if @all.size < ENOUGH

        bar = recent.misfit - (noise * noise * CERTAINTY * 3)
        2.step(recent.size - 1, [recent.size / 8, 1].max).any? do |count|
          recent.bent_misfit(count) < bar && flat?(recent.last(count), slope, noise)
        end
      end

      def flat?(tail, slope, noise) = tail.slope / slope < 0.2 || tail.slope.abs < tail.error(noise) * 2

      # A leaking Array or Hash is flat between doublings, and each flat stretch is about twice the one before.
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

    # How fast one row of one process grows over a few snapshots that each followed a GC. The row must gain in every
    # third of the time and keep what it gained, which a full cache does not.
    class Rise
      ENOUGH = 4

      attr_reader :bytes_per_hour

      # `times` are in milliseconds and ascending.
      def initialize(times, bytes)
        @times = times
        @bytes_per_hour = judged? && bytes.first != bytes.last ? (rate(bytes) - rate(bytes.map(&:-@))).round : 0
      end

      def judged? = @times.size >= ENOUGH

      private

      # The rate is capped at twice that of each later third, so that slowing growth or one jump is not overstated.
      def rate(bytes)
        kept = bytes.each_index.map { |index| bytes.drop(index).min.to_i }
        last = bytes.size - 1
        thirds = Array.new(3) { |third| slope(kept, last * third / 3, last * (third + 1) / 3) }
        thirds.all?(&:positive?) ? [slope(kept, 0, last), 2 * thirds[1], 2 * thirds[2]].min.to_f : 0.0
      end

      def slope(bytes, from, to) = (bytes[to] - bytes[from]) * Trend::HOUR / [@times[to] - @times[from], 1].max
    end

    # Bytes against hours, and the statistics that a trend needs of them.
    class Points
      attr_reader :hours, :bytes

      def initialize(hours, bytes)
        @hours = hours
        @bytes = bytes
      end

      def size = @hours.size
      def span = @hours[-1] - @hours[0]
      def first(count) = Points.new(@hours.first(count), @bytes.first(count))
      def last(count) = Points.new(@hours.last(count), @bytes.last(count))

      # The Theil-Sen estimate: the median slope between pairs of points, which ignores a few outliers. With many points
      # only some pairs are used, to keep the time linear.
      def slope
        gaps = size > 12 ? [size / 3, size / 2, size * 2 / 3] : (1...size).to_a
        slopes = gaps.flat_map { |gap| Array.new(size - gap) { |index| between(index, index + gap) } }
        median(slopes.sort)
      end

      # The slope's standard error, given the points' standard deviation.
      def error(noise) = noise / Math.sqrt(product(@hours, @hours))

      # The sum of squared distances from the best horizontal line.
      def flat_misfit = product(@bytes, @bytes)

      # The sum of squared distances from the best straight line.
      def misfit
        return 0.0 if size < 3

        together = product(@hours, @bytes)
        flat_misfit - (together * together / product(@hours, @hours))
      end

      # The same, for a straight line followed by a horizontal one through the last `count` points.
      def bent_misfit(count) = first(size - count).misfit + last(count).flat_misfit

      # Estimates the standard deviation from how far each point is from the line between its neighbours. The largest
      # distances are left out, because they are real bends, such as where a cache filled.
      def noise
        misses = Array.new(size - 2) { |index| miss(index + 1) }.sort
        mean(misses.first([misses.size * 3 / 4, 1].max)) * 1.6
      end

      private

      def between(from, to) = (@bytes[to] - @bytes[from]) / [@hours[to] - @hours[from], Float::EPSILON].max
      def median(sorted) = (sorted[(sorted.size - 1) / 2] + sorted[sorted.size / 2]) / 2
      def mean(values) = values.sum.to_f / values.size

      def miss(index)
        ((between(index - 1, index) - between(index - 1, index + 1)) * (@hours[index] - @hours[index - 1])).abs
      end

      def product(left, right)
        left_mean = mean(left)
        right_mean = mean(right)
        Array.new(size) { |index| (left[index] - left_mean) * (right[index] - right_mean) }.sum.to_f
      end
    end
  end
end
