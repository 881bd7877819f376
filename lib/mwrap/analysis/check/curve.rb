# frozen_string_literal: true

module Mwrap
  class Check
    # The shape of one key's readings. A *rise* is a reading above all earlier ones, after which none falls back to
    # their level. Churn makes few rises, and a leak makes one in every doubling of the run.
    class Curve
      Point = Struct.new(:iterations, :amount, :blocks)

      # The first 1/SPAN of a run is warm-up, however long the run becomes.
      SPAN = 32
      SHORTEST_ROUND = 1.15
      # A table that doubles is flat for half of the run, so only a longer flat stretch means that it has settled.
      DOUBLING = 2.2
      RISES = 3
      RISES_AMID_NOISE = 5
      # If this many blocks were expected and none came, or half of MANY_BLOCKS were missing, that is not chance.
      MISSED_BLOCKS = 6
      MANY_BLOCKS = 40
      # Stale pointers on a stack keep up to this many dead blocks alive, by chance.
      STRAY_BLOCKS = 6
      # Each entry of a cache may differ in size by about this much from the one that it replaces.
      SIZE_NOISE = 16
      # A leak keeps this share of its pace. A cache of random keys loses more as it fills.
      SAME_PACE = 0.8
      # Ruby's own tables may gain this much together, in steps that come at random.
      SMALL_STEPS = 256 << 10
      # The size of each piece of the GC's mark stack, and the objects that it holds.
      MARK_CHUNK = 4008
      MARKS_IN_A_CHUNK = 500

      attr_reader :points

      # They must have the same readings.
      def self.sum(curves)
        new(curves.map(&:points).transpose.map do |parts|
          Point.new(parts.fetch(0).iterations, parts.sum(&:amount), parts.sum(&:blocks))
        end)
      end

      def initialize(points)
        @points = points
        @last = points.fetch(-1)
        @rises = (1...points.size).select { |at| rise?(at) && !stray?(at) && !resized?(at) }
        @middle = before(@last)
        @start = before(@middle)
      end

      # :settled, :levelled (flat only recently), :slowing, :unclear (too few rises) or :rising.
      def shape
        return :settled if last_rise * DOUBLING <= @last.iterations || mark_stack?
        return :unclear if @rises.size < (noisy? ? RISES_AMID_NOISE : RISES)

        (fading if steady?) || pace
      end

      def last_rise = @rises.empty? ? 0 : @points.fetch(@rises.fetch(-1)).iterations
      def accumulating? = shape == :rising && !stepwise?
      def repeated? = @rises.size > 1
      def recent_growth = @last.amount - @middle.amount
      def recent_iterations = @last.iterations - @middle.iterations
      def blocks_per_iteration = slope(@middle, @last, &:blocks)

      # Whether the growth is not in more blocks, but in a few that get larger or in mappings.
      def stepwise? = @last.blocks - @start.blocks < RISES

      # Whether the growth may be that of Ruby's own tables. One that leaks makes more steps.
      def small_steps?
        @rises.size < RISES_AMID_NOISE && @last.blocks - @start.blocks <= STRAY_BLOCKS &&
          @last.amount - @start.amount < SMALL_STEPS
      end

      # Whether all the growth after `iterations` is at most one step, such as a table makes.
      def one_step_after?(iterations)
        earlier = @points.fetch(@rises[-2] || 0)
        earlier.iterations <= iterations && @last.blocks - earlier.blocks < RISES
      end

      # Whether the key gained many blocks and then no more, as a cache does. Noise can make its bytes alone look flat.
      def filled? = many_blocks? && @last.blocks - @points.fetch(-2).blocks <= [STRAY_BLOCKS, gained_blocks / 20].max

      # Uses the last half of the run if it gained many blocks, and otherwise a longer span to even out steps.
      def per_iteration = slope(@last.blocks - @middle.blocks >= MANY_BLOCKS ? @middle : @start, @last, &:amount)

      # Whether a round gained blocks as fast as the whole span did, and was long enough to tell.
      def keeps_pace?(round)
        pace = slope(@points.fetch(0), @last, &:blocks)
        pace * round.recent_iterations >= MISSED_BLOCKS && round.blocks_per_iteration >= pace * SAME_PACE
      end

      # The other must have the same readings.
      def without(other)
        Curve.new(@points.each_with_index.map do |point, at|
          part = other.points.fetch(at)
          Point.new(point.iterations, point.amount - part.amount, point.blocks - part.blocks)
        end)
      end

      private

      def gained_blocks = @last.blocks - @points.fetch(0).blocks
      def many_blocks? = gained_blocks >= MANY_BLOCKS
      def rise?(at) = @points.drop(at).map(&:amount).min.to_i > @points.take(at).map(&:amount).max.to_i

      # A line that stores objects while the GC is marking may have to add a piece, which the GC then keeps.
      def mark_stack?
        first = @points.fetch(0)
        gained_blocks * MARKS_IN_A_CHUNK <= @last.iterations &&
          @points.all? { |point| point.amount - first.amount == (point.blocks - first.blocks) * MARK_CHUNK }
      end

      # A full cache's evicted entries are such blocks, and a rise by so few would make its filling seem to go on.
      def stray?(at)
        earlier = @points.fetch(at - 1)
        return false unless many_blocks? && (@last.blocks - earlier.blocks).between?(1, STRAY_BLOCKS)

        block = (@last.amount - @points.fetch(0).amount).fdiv(gained_blocks)
        @last.amount - earlier.amount <= block * STRAY_BLOCKS
      end

      # The entries of a full cache are replaced, so their sum drifts though their number stays the same.
      def resized?(at)
        earlier = @points.fetch(at - 1)
        (MANY_BLOCKS..earlier.blocks).cover?(@last.blocks) &&
          @last.amount - earlier.amount <= SIZE_NOISE * Integer.sqrt(@last.blocks)
      end

      def before(point)
        @points.reverse_each.find { |other| other.iterations * DOUBLING <= point.iterations } || @points.fetch(0)
      end

      def slope(first, last) = (yield(last) - yield(first)).fdiv([last.iterations - first.iterations, 1].max)

      def noisy?
        growth = @last.amount - @points.fetch(0).amount
        (1...@points.size).any? { |at| (@points.fetch(at - 1).amount - @points.fetch(at).amount) * 20 > growth }
      end

      # Whether blocks were gained in consecutive rounds. If so, one flat round shows that growth has stopped.
      def steady? = !stepwise? && @rises.each_cons(RISES).any? { |run| run.fetch(-1) - run.fetch(0) == RISES - 1 }

      def fading
        previous = @points.fetch(-2)
        due = slope(@start, previous, &:blocks) * (@last.iterations - previous.iterations)
        share = slope(previous, @last, &:amount) / slope(@start, previous, &:amount)
        # A table on the same line makes the bytes uneven.
        return if due >= MANY_BLOCKS && @last.blocks - previous.blocks >= due * SAME_PACE
        return :levelled if due >= MISSED_BLOCKS && share < 0.05

        :slowing if due >= MANY_BLOCKS && share < 0.5
      end

      def pace
        early = slope(@start, @middle, &:amount)
        return :unclear unless early.positive? || steady?

        least = early * (stepwise? ? 0.25 : 0.4)
        slope(@middle, @last, &:amount) >= least ? :rising : :slowing
      end
    end
  end
end
