# frozen_string_literal: true

require_relative "../../support/units"
require_relative "../growth/coverage"
require_relative "doubts"
require_relative "gc_counts"
require_relative "lines"
require_relative "object_changes"

module Mwrap
  class Diagnosis
    # Holds the sampled objects of a watch against Ruby's exact count, over its later half. Older objects may have few
    # samples, so a row in which new ones replace them can seem to grow, or hide that it does.
    class ObjectCount
      # Samples stand unless the count contradicts them by this factor.
      LEEWAY = 3
      SMALLEST_SLOT = Growth::Reading::OBJECT_BYTES
      LARGEST_SLOT = 640
      # What one more entry fills: in a Hash, and in Ruby's table of frozen Strings.
      ENTRY_BYTES = 64
      TOTAL = Growth::Reading::TOTAL

      # The block gives a site's key. Nil unless each reading has its `facts`, and a GC ran between each two.
      def self.of(newest, series, facts, &)
        counts = GCCounts.new(facts)
        return unless newest.objects_sampled? && !newest.late? && counts.cover?(series.readings.size)

        new(series, counts, of_ages(newest.contents, counts.ages, &), of_ages(newest.contents, counts.lasting_ages, &))
      end

      def self.of_ages(contents, ages)
        bytes, counts, = contents.live(ages.begin)
        older_bytes, older_counts, = contents.live(ages.end)
        sums = {} #: Hash[untyped, Tally::Sum]
        1.upto(contents.site_count) do |site|
          next unless contents.kind_of(site) == :object && counts[site] > older_counts[site]

          sum = sums[yield(site)] ||= Tally::Sum.new
          sum.add_objects(bytes[site] - older_bytes[site], counts[site] - older_counts[site], 0)
        end
        sums.merge(TOTAL => Tally.sum(sums.values))
      end
      private_class_method :of_ages

      # `fresh` has, by key, the Sum of the objects that joined the count in the later half, and `lasting` of those
      # that have outlived a reading.
      def initialize(series, counts, fresh, lasting)
        @series = series
        @later = Growth::Series.later_half(series.readings)
        @hours = (@later.fetch(-1).time - @later.fetch(0).time) / Growth::Trend::HOUR
        @changes = ObjectChanges.new(series, old: counts.old?)
        @spread = counts.spread
        @gain = counts.gain(@hours)
        @fresh = fresh
        @lasting = lasting
        @sampled = Hash.new { |trends, key| trends[key] = series.trend(key) }
        @corrected = Hash.new { |trends, key| trends[key] = corrected_trend(key) }
      end

      # A key's Trend, with what the count shows in place of its samples if they contradict it.
      def trend(key) = @corrected[key] || @sampled[key]

      # Whether a key made many objects that last, and most of them cannot be growth.
      def turnover?(key)
        own = @fresh[key] or return false
        visible?(own.object_bytes) && own.objects > most_objects(key) * LEEWAY && !fills_heap?(own.object_bytes)
      end

      # Of the keys whose growth the count wholly denies, the one that seemed fastest, with its bytes an hour.
      def most_denied
        denied = (@fresh.keys - [TOTAL, Lines::SMALL]).select { |key| @corrected[key]&.bytes_per_hour&.zero? }
        denied.to_h { |key| [key, rate(@sampled[key])] }.max_by(&:last)
      end

      # The bytes an hour that a denied key could still gain within the count's noise, or nil if too few to show.
      def hidden_rate(key) = bytes(key, @spread).then { (_1 / @hours).round if visible?(_1) }

      # For when no row grows.
      def note
        return unless visible?(bytes(TOTAL, @gain))

        "Ruby's heap gained about #{Units.count(@gain)} objects in the later half, and no row did so steadily. " \
          "Watch for longer."
      end

      private

      # Nil if the samples stand.
      def corrected_trend(key)
        return unless @fresh.key?(key)

        others = @series.trend_without_objects(key)
        proven = proven_rate(key)
        return others.with_rate(0) if proven.zero? && only_fills_table?(key, others)

        sampled = [rate(@sampled[key]) - rate(others), 0].max
        others.with_rate(rate(others) + proven) if (sampled.positive? && overstated?(key)) || sampled * LEEWAY < proven
      end

      # New objects may replace the row's own older ones, or those of other rows, as when a cache was filled at boot.
      def overstated?(key)
        gain = @changes.gained(key)
        return false if !visible?(gain) || fills_heap?(gain)

        gain > most_bytes(key) * LEEWAY ||
          (@fresh.fetch(key).objects > @spread * LEEWAY && @changes.lost_elsewhere(key) > gain * Doubts::OFFSET_SHARE)
      end

      # The count misses large objects that replace small ones, and that of old objects misses those with no write
      # barrier. Both fill Ruby's heap.
      def fills_heap?(bytes) = @changes.heap_gained > bytes * Doubts::OFFSET_SHARE

      # A Hash does that even if it deletes an entry for each that it adds.
      def only_fills_table?(key, others)
        others.filling? && turnover?(key) && rate(others) * @hours <= @fresh.fetch(key).objects * ENTRY_BYTES
      end

      # The other rows cannot have gained more objects than they made. A row that made no more than the heap gained
      # needs no proof, and may have been a single load.
      def proven_rate(key)
        made = @fresh.fetch(key).objects
        objects = @gain - made_elsewhere(key)
        return 0 if key == TOTAL || objects * 2 <= @gain || made < @spread * 2

        visible?(bytes(key, objects)) ? (bytes(key, objects) / @hours).round : 0
      end

      # The newest objects may be work under way, so the last interval counts for no more than all before it.
      def made_elsewhere(key)
        all, lasting = [@fresh, @lasting].map { |sums| sums.fetch(TOTAL).objects - sums[key]&.objects.to_i }
        [all.to_i, lasting.to_i * 2].min
      end

      # A row can gain what the others lose, with no change in the count.
      def most_objects(key) = @spread + (@changes.lost_elsewhere(key) / SMALLEST_SLOT)

      # Those objects cannot have more than the largest slots, or than is left if the row's other new ones are small.
      def most_bytes(key)
        own = @fresh.fetch(key)
        [most_objects(key) * LARGEST_SLOT, own.object_bytes - ((own.objects - most_objects(key)) * SMALLEST_SLOT)].min
      end

      def rate(trend) = [trend&.bytes_per_hour.to_i, 0].max
      def bytes(key, objects) = @fresh.fetch(key).then { |sum| objects * sum.object_bytes / [sum.objects, 1].max }

      # Of the later half, by the bar that samples have over the whole watch.
      def visible?(bytes) = bytes * 2 >= Growth::Coverage::SAMPLES_NEEDED * @later.fetch(-1).facts.fetch("objects")
    end
  end
end
