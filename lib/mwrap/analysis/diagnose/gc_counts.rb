# frozen_string_literal: true

require_relative "../growth/series"

module Mwrap
  class Diagnosis
    # Ruby's exact count of objects at each reading of a watch. Work that is under way on other threads makes the count
    # of live objects jump, so where that of old objects is much steadier, it is used instead.
    class GCCounts
      # An object is old once it has survived this many GCs.
      OLD_AGE = 3

      def initialize(facts)
        @times = facts.map { _1.number("time") }
        @gcs = facts.map { _1.number("gc.count") }
        @live = facts.map { _1.number("gc.heap_live_slots") }
        @old = facts.map { _1.number("gc.old_objects") }
      end

      # Whether there is a count for each of so many readings, with a GC between each two.
      def cover?(readings) = @gcs.size > 3 && @gcs.uniq.size == readings

      def old? = values.equal?(@old)

      # How far the count moved in the later half.
      def spread = later(values).then { _1.max.to_i - _1.min.to_i }

      # How much of that was steady growth, over the later half's hours.
      def gain(hours) = (Growth::Trend.new(@times, values).bytes_per_hour * hours).round.clamp(0, spread)

      # The ages, at the last reading, of the objects that joined the count in the later half.
      def ages
        since_middle = @gcs.fetch(-1) - later(@gcs).fetch(0)
        old? ? OLD_AGE...(since_middle + OLD_AGE) : 0...(since_middle + 1)
      end

      # Of those, the ages of the objects that were there at the reading before the last too.
      def lasting_ages = [ages.begin, @gcs.fetch(-1) - @gcs.fetch(-2) + 1].max.to_i...ages.end

      private

      def values = @values ||= old_serves? ? @old : @live
      def later(list) = Growth::Series.later_half(list)

      # The count of old objects lags by at most one reading if GCs are frequent. A steady leak then shows in it with at
      # least two thirds of its size.
      def old_serves?
        @old.all?(&:positive?) && jitter(@old) * 2 < jitter(@live) &&
          later(@gcs).each_cons(2).all? { |pair| pair.fetch(1) - pair.fetch(0) >= OLD_AGE }
      end

      def jitter(counts)
        hours = later(@times).map { |time| (time - @times.fetch(0)) / Growth::Trend::HOUR }
        Math.sqrt(Growth::Points.new(hours, later(counts).map(&:to_f)).misfit.abs)
      end
    end
  end
end
