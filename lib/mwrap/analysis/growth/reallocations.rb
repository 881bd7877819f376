# frozen_string_literal: true

require_relative "series"

module Mwrap
  module Growth
    # A block that is reallocated counts as new. So readings of a GC's survivors lack a buffer that was enlarged since
    # that GC, and never have one that is enlarged for each entry. Work under way can look the same, so it is no trend.
    module Reallocations
      # With fewer, garbage would too often be more at each.
      LEAST_READINGS = 6
      FEW_BLOCKS = 8

      # By key, what such rows gained. A snapshot that is taken during a realloc may lack a small block.
      def self.gains(series)
        readings = series.readings
        return {} if readings.uniq(&:last_major).size < readings.size

        (readings.fetch(-1).blocks.keys - [Reading::TOTAL]).filter_map do |key|
          blocks = readings.filter_map { _1.blocks[key] }
          [key, blocks.fetch(-1).bytes - blocks.fetch(0).bytes] if enlarged?(blocks) && missed?(readings, key)
        end.to_h
      end

      # Garbage may be more at each reading too, but then its blocks are more in number. One rise may be one large job.
      def self.enlarged?(blocks)
        young = blocks.map(&:young)
        blocks.size >= LEAST_READINGS && blocks.map(&:bytes).then { _1 == _1.sort && _1.uniq.size > 2 } &&
          young.last(3).min.to_i <= young.first(3).max.to_i + FEW_BLOCKS
      end

      def self.missed?(readings, key) = readings.any? { _1[key] * 2 < _1.blocks[key]&.bytes.to_i }
      private_class_method :enlarged?, :missed?
    end
  end
end
