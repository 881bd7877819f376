# frozen_string_literal: true

module Mwrap
  class Check
    # One leak. `verdict` is :lost or :growing, or :undecided for a site that is not yet either.
    class Finding
      # `frames` are innermost first, and end at the checked block.
      attr_reader :verdict, :frames, :bytes_per_iteration, :blocks_per_iteration

      # The number of Ruby objects that each iteration retains here, by class name.
      attr_reader :objects

      # For a growing leak, the references from a root to one of its objects. Nil if they are unknown.
      attr_accessor :held_by
      # :malloc, :mapped or :object, and the share of the bytes that is resident.
      attr_accessor :kind, :resident_share
      # The application's line. Until Causes has set it, or if there is none, it is the innermost line.
      attr_writer :location
      # The findings of single sites that this one sums up, largest first. Empty if there is only one.
      attr_accessor :parts
      # Internal. The ledger's numbers are those of the sites that made most of it.
      attr_accessor :holder, :ledger_numbers

      def initialize(verdict, frames, bytes: 0.0, blocks: 0.0, objects: {})
        @verdict = verdict
        @frames = frames
        @bytes_per_iteration = Finding.round(bytes)
        @blocks_per_iteration = Finding.round(blocks)
        @objects = objects
        @kind = :object
        @resident_share = 1.0
        @parts = []
        @ledger_numbers = []
      end

      def self.round(rate) = rate >= 100 ? rate.round : format("%.3g", rate).to_f

      def add_objects(class_name, count, bytes)
        objects[class_name] = Finding.round(count)
        add_resident(bytes)
      end

      def add_blocks(other)
        @blocks_per_iteration = Finding.round(blocks_per_iteration + other.blocks_per_iteration.to_f)
        @kind = other.kind if kind == :object
        add_resident(other.bytes_per_iteration.to_f)
      end

      def resident_bytes_per_iteration = Finding.round(bytes_per_iteration * resident_share)
      def lost? = verdict == :lost
      def growing? = verdict == :growing
      def in_checks_gc? = frames.last&.name == "GC.start"
      def stack = frames.filter_map { |frame| frame.source unless frame.object }
      def location = @location || stack.first || frames.first&.label || "(#{objects.keys.join(", ")} objects)"
      def inspect = "#<#{self.class} #{verdict} #{location.inspect} bytes_per_iteration=#{bytes_per_iteration}>"

      def to_h
        { location: location, stack: stack, bytes_per_iteration: bytes_per_iteration, verdict: verdict.name,
          blocks_per_iteration: blocks_per_iteration, objects: objects, held_by: held_by, frames: frames.map(&:label),
          kind: kind.name, resident_bytes_per_iteration: resident_bytes_per_iteration, parts: parts.map(&:to_h) }
      end

      private

      def add_resident(bytes)
        all = bytes_per_iteration + bytes
        @resident_share = 1 - (bytes_per_iteration * (1 - resident_share) / all) if all.positive?
        @bytes_per_iteration = Finding.round(all)
      end
    end
  end
end
