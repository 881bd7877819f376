# frozen_string_literal: true

require_relative "points"

module Mwrap
  module Growth
    # How fast one row of one process is growing: 0 if it has levelled off or only fluctuates. It is the one judge, for
    # reports, watches, top and /growth. docs/objects.md says what it calls growth.
    class Trend
      HOUR = 3_600_000.0
      # An interval with less than this share of a busy one's work is idle.
      IDLE = 0.05

      attr_reader :bytes_per_hour

      # The indexes of the readings that end a busy interval, and the work in each, capped so that booting does not
      # outweigh all that follows. `work` has an amount for each interval.
      def self.busy(work)
        usual = work.max(3).last.to_f
        busy = work.each_with_index.select { |amount, _| amount > usual * IDLE }
        # A trickle of other work at the end does not show that a leak has stopped.
        tail = 0
        busy.pop while busy.any? && (tail += busy.fetch(-1).first) < usual / 2
        busy.map { |amount, at| [at + 1, [amount.to_f, usual].min] }
      end

      # `times` are in milliseconds and ascending, and there are at least two. A change of under `least` bytes in all
      # is ignored. `variances` are those of `bytes`, if they are estimates.
      def initialize(times, bytes, least: 0, variances: nil, work: [])
        @judged = times.size > 2
        @bytes_per_hour = 0
        return if bytes.max.to_i - bytes.min.to_i < [least, 1].max

        hours = times.map { |time| (time - times[0]) / HOUR }
        points = Points.new(hours, bytes.map(&:to_f))
        return if points.split_jump?(least)

        variances ||= Array.new(bytes.size, 0)
        rate = Shape.new(points, least, variances).rate
        @bytes_per_hour = (rate.zero? ? rate_while_busy(hours, bytes, least, variances, work) : rate).round
      end

      # Two points cannot tell growth from a plateau.
      def judged? = @judged
      def filling? = false
      def with_rate(bytes_per_hour) = dup.tap { |copy| copy.bytes_per_hour = bytes_per_hour }

      # A row's bytes in a Reading, and their change between two, counted as they were judged.
      def bytes(key, reading) = reading[key]
      def gain(key, earlier, later) = bytes(key, later) - bytes(key, earlier)

      protected

      attr_writer :bytes_per_hour

      private

      # A leak rests when the program does. So the readings are judged again, spaced by work instead of by time.
      def rate_while_busy(hours, bytes, least, variances, work)
        busy = Trend.busy(work)
        return 0.0 if busy.size < work.size.clamp(2, 3)

        kept = [0, *busy.map(&:first)]
        points = Points.new(spaced(busy.map(&:last), hours[kept[-1]]), kept.map { |at| bytes[at].to_f })
        [Shape.new(points, least, kept.map { |at| variances[at] }).rate, 0.0].max
      end

      def spaced(amounts, span)
        done = amounts.each_with_object([0.0]) { |amount, sums| sums << (sums.fetch(-1) + amount) }
        done.map { |amount| amount * span / done.fetch(-1) }
      end
    end

    # The trend of a row's resident bytes, while its blocks keep their size.
    class Filling < Trend
      def filling? = true
      def bytes(key, reading) = reading.resident(key)
    end

    # The lasting slope of some points. Uncollected garbage makes single ones jump, so it is tested against the noise.
    class Shape
      # How many standard errors a slope must be from 0. High, because there are thousands of rows.
      CERTAINTY = 5
      # The same for the error of sampling, which is known and need not be estimated from the points.
      SAMPLING_CERTAINTY = 3
      # A change of less than this share of the row's size is ignored.
      LEAST_CHANGE = 0.002
      # With fewer points, noise cannot be told from a bend.
      ENOUGH = 6

      def initialize(points, least, variances)
        @all = points
        @least = least
        @variances = variances
      end

      def rate
        mean = @all.change / [@all.span, Float::EPSILON].max
        return visible?(mean, @all) ? mean : 0.0 if @all.size == 2 || climbs_in_steps?

        recent = later_half.without_jump(@all.bytes[0])
        slope = recent.slope
        visible?(slope, recent) && steady?(recent, slope) && !levelled?(recent, slope) ? slope : 0.0
      end

      private

      def noise = @noise ||= @all.noise
      def later_half = @all.last([@all.hours.count { |hour| hour >= @all.span / 2 }, 3].max)

      def visible?(slope, part)
        change = (slope * part.span).abs
        (slope * @all.span).abs >= @least && change > @all.bytes[-1] * LEAST_CHANGE &&
          change > SAMPLING_CERTAINTY * sampling_error(part.size)
      end

      # If no sample was ever freed, those that were there at the start have no part in the error of the change.
      def sampling_error(count)
        first = @variances[-count]
        last = @variances[-1]
        Math.sqrt(@all.size >= ENOUGH && @all.steps.none?(&:negative?) ? (last - first).abs : last + first)
      end

      # Whether the slope is significant in the later half, or else over the whole run with the later half agreeing.
      def steady?(recent, slope)
        return true if slope.abs > recent.error(noise) * CERTAINTY && (recent.change * slope).positive?

        whole = @all.slope
        return false unless (slope / whole).between?(0.5, 2.0)

        unbroken?(whole) || (whole.abs > @all.error(noise) * CERTAINTY && @all.misfit < @all.flat_misfit / 2)
      end

      # Whether every step goes the same way, or all but a few points lie on one line.
      def unbroken?(slope)
        return true if @all.size > 3 && @all.steps.all? { |step| (step * slope).positive? }

        @all.size >= ENOUGH && @all.share_on_line(slope, slope.abs * @all.span / 50) > 0.7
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

      # A leak in bursts is flat between them, and so is a table between its doublings, each pause twice the last.
      def climbs_in_steps?
        steps = @all.steps
        least = @all.change / [2 * steps.size, 20].max
        return false unless least.positive? && steps.all? { |step| step > -least / 2 }

        bursts = bursts_of(steps, least)
        bursts.size >= 3 && next_burst_due?(bursts[-2], bursts[-1], steps)
      end

      # A table's early doublings come in adjacent steps.
      def bursts_of(steps, least)
        rises = steps.each_index.select { |at| steps[at] >= least }
        rises.slice_when { |at, after| after > at + 1 || (steps[after] / steps[at]).between?(1.8, 2.2) }.to_a
      end

      def next_burst_due?(before, last, steps)
        previous = @all.hours[before[-1] + 1]
        latest = @all.hours[last[-1] + 1]
        fading = last.sum { |at| steps[at] } < before.sum { |at| steps[at] } * 0.4
        !fading && @all.hours[-1] - latest <= (latest - previous) * 2
      end
    end
  end
end
