# frozen_string_literal: true

module Mwrap
  class Leaks
    # The lost blocks of the sites that share a key. Indirect ones are reached from other lost blocks alone.
    class Row
      PEEKS = 3

      # `frames` is the stack of the site that lost most, innermost first.
      attr_reader :direct_bytes, :direct_blocks, :indirect_bytes, :indirect_blocks, :peeks, :frames

      def initialize(key)
        @key = key
        @direct_bytes = @direct_blocks = @indirect_bytes = @indirect_blocks = 0
        @most = -1
        @peeks = []
        @frames = []
      end

      def lost_bytes = direct_bytes + indirect_bytes
      def lost_blocks = direct_blocks + indirect_blocks
      def stack = frames.map(&:label)
      def inspect = "#<#{self.class} #{location.inspect} lost_bytes=#{lost_bytes} lost_blocks=#{lost_blocks}>"

      # By stack, it is the innermost Ruby line, or else the innermost frame.
      def location
        return @key.to_s if @key.is_a?(String)

        frames.find { |frame| frame.file && !frame.object }&.source || stack.first.to_s
      end

      def to_h
        figures = { location: location, lost_bytes: lost_bytes, lost_blocks: lost_blocks, direct_bytes: direct_bytes,
                    direct_blocks: direct_blocks, indirect_bytes: indirect_bytes, indirect_blocks: indirect_blocks,
                    stack: stack }
        contents = peeks.map { |peek| { address: peek.address, size: peek.block_size, hex: peek.bytes.unpack1("H*") } }
        contents.empty? ? figures : figures.merge(peeks: contents)
      end

      # The block gives the site's frames.
      def add(figures, peeks)
        @direct_bytes += figures[0]
        @direct_blocks += figures[1]
        @indirect_bytes += figures[2]
        @indirect_blocks += figures[3]
        @peeks = (@peeks + peeks).first(PEEKS)
        return if figures[0] + figures[2] <= @most

        @most = figures[0] + figures[2]
        @frames = yield
      end
    end
  end
end
