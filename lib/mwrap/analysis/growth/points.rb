# frozen_string_literal: true

module Mwrap
  module Growth
    # Bytes against hours, and the statistics that a trend needs of them.
    class Points
      # A jump is this many times any other step, and takes at most this share of the time.
      DWARFS = 5
      LONGEST_JUMP = 0.45

      attr_reader :hours, :bytes

      def initialize(hours, bytes)
        @hours = hours
        @bytes = bytes
      end

      def size = @hours.size
      def span = @hours[-1] - @hours[0]
      def change = @bytes[-1] - @bytes[0]
      def first(count) = Points.new(@hours.first(count), @bytes.first(count))
      def last(count) = Points.new(@hours.last(count), @bytes.last(count))

      def steps = Array.new(size - 1) { |index| @bytes[index + 1] - @bytes[index] }

      # The same points, but if one step dwarfs all the others, it is cut down to the next largest. A fall that undoes
      # the rise since `start` stays, as it is a sawtooth's.
      def without_jump(start)
        jump, size = largest_step
        usual = usual_step(jump)
        return self if usual > size.abs / DWARFS || (size.negative? && @bytes[jump] - start > -size / 2)

        lowered_after(jump, size.positive? ? size - usual : size + usual)
      end

      # Whether two adjacent steps dwarf the others, which come to at most `least` bytes. That is how one load looks
      # if a reading falls in the middle of it.
      def split_jump?(least)
        from = (0...(size - 2)).max_by { |index| @bytes[index + 2] - @bytes[index] } or return false
        others = steps
        jump = others.slice!(from, 2).to_a.sum
        others.sum(&:abs) <= [least, jump / DWARFS].min && @hours[from + 2] - @hours[from] < span * LONGEST_JUMP
      end

      # The share of the points that are within `tolerance` of one line with this slope.
      def share_on_line(slope, tolerance)
        offsets = Array.new(size) { |index| @bytes[index] - (slope * @hours[index]) }
        middle = median(offsets.sort)
        offsets.count { |offset| (offset - middle).abs <= tolerance }.fdiv(size)
      end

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

      # The largest of the other steps. A longer interval is allowed a larger one.
      def usual_step(jump)
        length = @hours[jump + 1] - @hours[jump]
        others = steps.each_with_index.reject { |_, index| index == jump }
        others.map { |step, index| [step.abs, between(index, index + 1).abs * length].max }.max.to_f
      end

      def largest_step
        all = steps
        at = all.each_index.max_by { |index| all[index].abs }.to_i
        [at, all[at]]
      end

      def lowered_after(last, excess)
        Points.new(@hours, @bytes.each_with_index.map { |value, index| index > last ? value - excess : value })
      end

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
