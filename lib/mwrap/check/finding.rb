# frozen_string_literal: true

module Mwrap
  class Check
    # One leak. `verdict` is :lost or :growing, or :undecided for a site that is not yet either.
    class Finding
      # `frames` are innermost first, and end at the checked block.
      attr_reader :verdict, :frames, :bytes_per_iteration, :blocks_per_iteration

      # Of the Ruby objects that are retained here: how many an iteration, by the name of their class.
      attr_reader :objects

      # Of a growing leak: the references from a root to one of its objects, or nil if that is unknown.
      attr_accessor :held_by

      def initialize(verdict, frames, bytes:, blocks: 0.0, objects: {})
        @verdict = verdict
        @frames = frames
        @bytes_per_iteration = Finding.round(bytes)
        @blocks_per_iteration = Finding.round(blocks)
        @objects = objects
      end

      def self.round(rate) = rate >= 100 ? rate.round : format("%.3g", rate).to_f

      def lost? = verdict == :lost
      def growing? = verdict == :growing
      def stack = frames.filter_map { |frame| frame.source unless frame.object }
      def location = stack.first || frames.first&.label || "(#{objects.keys.join(", ")} objects)"
      def inspect = "#<#{self.class} #{verdict} #{location.inspect} bytes_per_iteration=#{bytes_per_iteration}>"

      def to_h
        { location: location, stack: stack, bytes_per_iteration: bytes_per_iteration, verdict: verdict.name,
          blocks_per_iteration: blocks_per_iteration, objects: objects, held_by: held_by, frames: frames.map(&:label) }
      end
    end
  end
end
