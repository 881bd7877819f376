# frozen_string_literal: true

module Mwrap
  class Report
    # The sites that share a key, added up.
    class Row
      FIGURES = %i[live_bytes live_blocks total_bytes allocations frees peak_bytes temporary].freeze

      attr_reader :key, :live_bytes, :live_blocks, :total_bytes, :allocations, :frees, :peak_bytes, :temporary,
                  :bytes_per_hour, :trend

      attr_accessor :grows_most, :gained_bytes

      # A stack's key is its node in the tree. Its text is long, and is made only for those who ask.
      def initialize(key, tree)
        @key = key
        @tree = tree
        @live_bytes = @live_blocks = @total_bytes = @allocations = @frees = @peak_bytes = @temporary = 0
        @bytes_per_hour = @trend = @grows_most = @gained_bytes = nil
      end

      def location = @key.is_a?(String) ? @key.to_s : stack.join(" <- ")

      # Innermost first. Unless the rows are by stack, it is the location alone.
      def stack = Mwrap.quiet { frames.map(&:label) }

      def frames
        key = @key
        key.is_a?(String) ? [Frame.new(key)] : @tree.stack(key)
      end

      def figures = [live_bytes, live_blocks, total_bytes, allocations, frees, peak_bytes, temporary]
      def empty? = live_bytes.zero? && figures.all?(0)
      def inspect = "#<#{self.class} #{location.inspect} live_bytes=#{live_bytes} live_blocks=#{live_blocks}>"

      def to_h
        fields = { location: location, live_bytes: live_bytes, live_blocks: live_blocks, total_bytes: total_bytes,
                   allocations: allocations, frees: frees, peak_bytes: peak_bytes, temporary: temporary,
                   bytes_per_hour: bytes_per_hour, trend: trend&.name }
        fields.merge({ gained_bytes: gained_bytes, grows_most: grows_most&.to_h }.compact)
      end

      def add_live(bytes, blocks)
        @live_bytes += bytes
        @live_blocks += blocks
      end

      def add_totals(contents, site, sign)
        sites = contents.sites
        at = (site * Snapshot::Contents::SITE_WIDTH) + Snapshot::Contents::SITE_FIGURES
        @total_bytes += sites[at] * sign
        @allocations += sites[at + 1] * sign
        @frees += sites[at + 2] * sign
        @peak_bytes += sites[at + 3] * sign
        @temporary += sites[at + 4] * sign
      end

      # Takes the trends of the processes that have this row.
      def follow(trends)
        return if trends.empty?

        judged = trends.select(&:judged?)
        rate = (judged.empty? ? trends : judged).sum(&:bytes_per_hour)
        @bytes_per_hour = rate
        @trend = %i[plateau growing shrinking].fetch(rate <=> 0) if judged.any?
      end
    end
  end
end
