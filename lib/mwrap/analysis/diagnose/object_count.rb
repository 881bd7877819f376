# frozen_string_literal: true

require_relative "../../support/units"
require_relative "../growth/coverage"

module Mwrap
  class Diagnosis
    # Holds the sampled objects of a watch against Ruby's exact count. Older objects may have few samples, so a row
    # in which new ones replace them can seem to grow, or hide that it does.
    class ObjectCount
      # Samples stand unless the count contradicts them by this factor.
      LEEWAY = 3

      # Nil unless each of the snapshots, which are those of the series, followed a GC of its own.
      def self.of(series, snapshots, &)
        newest = snapshots.fetch(-1)
        return unless newest.objects_sampled? && !newest.late? && snapshots.size == series.readings.size

        gcs = snapshots.map { _1.facts.number("gc.count") }
        return unless gcs.size > 2 && gcs.uniq == gcs

        counts = snapshots.map { _1.facts.number("gc.heap_live_slots") }
        new(series, counts, younger(newest.contents, gcs.fetch(-1) - gcs.fetch(0) + 1, &))
      end

      def self.younger(contents, age)
        all = contents.live(0)
        older = contents.live(age)
        sums = {} #: Hash[String, Tally::Sum]
        1.upto(contents.site_count) do |site|
          next unless contents.kind_of(site) == :object && all[1][site] > older[1][site]

          sum = sums[yield(site)] ||= Tally::Sum.new
          sum.add_objects(all[0][site] - older[0][site], all[1][site] - older[1][site], 0)
        end
        sums
      end
      private_class_method :younger

      # `counts` has the live objects at each reading. `fresh` has, by key, the Sum of those made since the first.
      def initialize(series, counts, fresh)
        @series = series
        @hours = series.seconds / 3600
        @spread = counts.max.to_i - counts.min.to_i
        @gain = [Growth::Trend.new(series.times, counts).bytes_per_hour * @hours, @spread.to_f, 0.0].sort.fetch(1)
        @fresh = fresh
        @denied = {}
        @all = Tally.sum(fresh.values)
      end

      # A key's Trend, with what the count shows in place of its samples if they contradict it.
      def trend(key)
        sampled = @series.trend(key)
        own = (key == Growth::Reading::TOTAL ? @all : @fresh[key]) or return sampled
        others = @series.trend_without_objects(key)
        proven = key == Growth::Reading::TOTAL ? 0 : proven_rate(own)
        corrected = corrected_rate(own, rate(sampled) - rate(others), others, proven) or return sampled
        @denied[key] = (rate(sampled) - corrected) * @hours if proven.zero?
        others.with_rate(corrected)
      end

      # Whether a key made many objects that last, and most of them cannot be growth.
      def turnover?(key) = @fresh[key]&.then { |own| replaces?(own) } || false

      # Of the keys whose growth `trend` has denied, the one that seemed to gain most, with those bytes.
      def most_denied = @denied.except(Growth::Reading::TOTAL).max_by(&:last)

      # For when no row grows.
      def note
        return if bytes(@all, @gain) < smallest

        "Ruby's heap steadily gained #{Units.count(@gain.round)} objects, and no row clearly did. Watch for longer."
      end

      private

      # A Hash fills its table even if it deletes an entry for each that it adds.
      def corrected_rate(own, sampled, others, proven)
        return 0 if proven.zero? && others.filling? && replaces?(own)

        rate(others) + proven if sampled * @hours > bytes(own, @spread) * LEEWAY || [sampled, 0].max * LEEWAY < proven
      end

      def replaces?(own) = own.object_bytes >= smallest && own.objects > @spread * LEEWAY
      def rate(trend) = [trend&.bytes_per_hour.to_i, 0].max
      def bytes(sum, objects) = objects * sum.object_bytes.fdiv([sum.objects, 1].max)
      def smallest = Growth::Coverage::SAMPLES_NEEDED * @series.readings.fetch(-1).facts.fetch("objects")

      # The other rows cannot have gained more objects than they made.
      def proven_rate(own)
        objects = [@gain - (@all.objects - own.objects), own.objects].min
        bytes(own, objects).then { |all| objects * 2 > @gain && all >= smallest ? (all / @hours).round : 0 }
      end
    end
  end
end
