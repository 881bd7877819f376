# frozen_string_literal: true

require_relative "series"

module Mwrap
  module Growth
    # A block that is reallocated counts as new. So readings of a GC's survivors lack a buffer that was enlarged since
    # that GC, and never have one that is enlarged for each entry.
    module Reallocations
      # With fewer, work that is under way would too often be larger at each.
      LEAST_READINGS = 6
      FEW_BLOCKS = 8

      # The same Series with those buffers. Unless a full GC ran for each reading, they could be garbage.
      def self.counted(series)
        readings = series.readings
        return series if readings.size < LEAST_READINGS || readings.uniq(&:last_major).size < readings.size

        keys = (readings.fetch(-1).blocks.keys - [Reading::TOTAL]).select { missed?(readings, _1) }
        keys.empty? ? series : Series.new(readings.map { _1.with_blocks_of_any_age(keys) })
      end

      def self.missed?(readings, key)
        blocks = readings.filter_map { _1.blocks[key] }
        blocks.size == readings.size && enlarged?(blocks) &&
          readings.any? { _1.sizes(key).all.bytes_without_objects * 2 < _1.blocks.fetch(key).bytes }
      end

      # Garbage may be more at each reading too, but then its blocks are more in number.
      def self.enlarged?(blocks)
        bytes = blocks.map(&:bytes)
        young = blocks.map(&:young)
        bytes == bytes.sort && bytes.first != bytes.last &&
          young.last(3).min.to_i <= young.first(3).max.to_i + FEW_BLOCKS
      end
      private_class_method :missed?, :enlarged?
    end
  end
end
