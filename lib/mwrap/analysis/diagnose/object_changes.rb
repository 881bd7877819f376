# frozen_string_literal: true

require_relative "../growth/series"

module Mwrap
  class Diagnosis
    # The bytes of objects that came and went in the later half of a watch, by the samples and by Ruby's heap.
    class ObjectChanges
      # With `old`, the samples count only once they are old.
      def initialize(series, old:)
        @series = series
        @later = Growth::Series.later_half(series.readings)
        @old = old
      end

      def gained(key) = counted(@later.fetch(-1), key) - counted(@later.fetch(0), key)

      def lost_elsewhere(key)
        @lost ||= @series.keys.sum { lost(_1) }
        @lost - (key == Growth::Reading::TOTAL ? 0 : lost(key))
      end

      # Of the slots that are in use. Work under way only adds to a reading, so the lowest are compared.
      def heap_gained
        used = @series.readings.map { _1.parts.fetch("heap_used", 0) }
        used.last(2).min.to_i - used.first(used.size - @later.size + 1).min.to_i
      end

      private

      # Work under way is not among the old objects, so there a loss must be from two readings in a row.
      def lost(key)
        before = @series.readings.last(@later.size + 1).first(2).last(@old ? 2 : 1).map { counted(_1, key) }
        [before.min.to_i - counted(@later.fetch(-1), key), 0].max
      end

      def counted(reading, key) = reading.sizes(key).then { @old ? _1.aged : _1.all }.object_bytes
    end
  end
end
