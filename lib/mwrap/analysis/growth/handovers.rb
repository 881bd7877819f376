# frozen_string_literal: true

require_relative "reading"

module Mwrap
  module Growth
    # A buffer is charged to the line that last enlarged it, so one that several lines fill passes from row to row.
    class Handovers
      # How many times as large a buffer is after it was enlarged, with room for the rows' other blocks.
      GROWTH = (1.3..2.2)
      # The same for its written part, which gains only what was added between two readings.
      WRITTEN = (0.95..1.5)

      def initialize(readings, least)
        @readings = readings
        @least = least
      end

      # The Size at each reading of a row with those that its buffer came from. Nil unless it got one and still has it,
      # or if what those still hold could be the gain.
      def sizes(key)
        return if key == Reading::TOTAL || blocks(key, -1) < @least

        givers = owners(key, @readings.size) - [key]
        return if givers.empty?

        sums = @readings.map { |reading| givers.sum(reading.sizes(key).all) { reading.sizes(_1).all } }
        left = givers.sum { @readings.fetch(-1).resident(_1) }
        sums if left * 2 < sums.fetch(-1).resident_bytes - sums.fetch(0).resident_bytes
      end

      private

      def owners(key, before)
        at = (1...before).max_by { step(key, _1) }
        giver = giver(key, at) if at && kept?(key, at, before)
        at && giver ? [key] | owners(giver, at) : [key]
      end

      def kept?(key, at, before) = (blocks(key, before - 1) - blocks(key, at - 1)) * 2 > step(key, at)

      def giver(key, at)
        after = held(key, at).all
        bytes = step(key, at)
        return if bytes < @least || after.nonresident_bytes < @least

        written = after.resident_bytes - held(key, at - 1).all.resident_bytes
        large = @readings.fetch(at - 1).bytes.select { |_, size| size * GROWTH.end >= bytes }.except(Reading::TOTAL)
        large.keys.find { gave?(_1, at, bytes, written) }
      end

      # Garbage falls by any amount at some reading, so only what had survived a GC counts.
      def gave?(key, at, bytes, written)
        before = held(key, at - 1).aged
        after = held(key, at).aged
        GROWTH.cover?(bytes.fdiv(before.bytes_without_objects - after.bytes_without_objects)) &&
          WRITTEN.cover?(written.fdiv(before.resident_bytes - after.resident_bytes))
      end

      def held(key, at) = @readings.fetch(at).sizes(key)
      def step(key, at) = blocks(key, at) - blocks(key, at - 1)
      def blocks(key, at) = held(key, at).all.bytes_without_objects
    end
  end
end
