# frozen_string_literal: true

module Mwrap
  class Report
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

      # Theil-Sen: the median slope of pairs, which a few wild points do not move.
      # Of many points only some pairs are taken, to stay linear.
      def slope
        gaps = size > 12 ? [size / 3, size / 2, size * 2 / 3] : (1...size).to_a
        slopes = gaps.flat_map { |gap| Array.new(size - gap) { |index| between(index, index + gap) } }
        median(slopes.sort)
      end

      # The slope's standard error, for a standard deviation of the points.
      def error(noise) = noise / Math.sqrt(product(@hours, @hours))

      # The squared distance from the best flat line.
      def flat_misfit = product(@bytes, @bytes)

      # The same, from the best line of any slope.
      def misfit
        return 0.0 if size < 3

        together = product(@hours, @bytes)
        flat_misfit - (together * together / product(@hours, @hours))
      end

      # The same, from a line and then a flat end of so many points.
      def bent_misfit(count) = first(size - count).misfit + last(count).flat_misfit

      # A standard deviation, from how far points lie off the line between their neighbours.
      # The largest misses are left out: they are the bends, such as where a cache filled.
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
