# frozen_string_literal: true

module Mwrap
  class Check
    # Says who holds each growing leak. It asks about several objects, lest one be on its way out.
    class Holders
      # A smaller block has too many like it to tell its owner by size.
      LEAST_BUFFER = 4096
      MOST_BLOCKS = 6
      # By how much an object's size may differ from its blocks'.
      SLOT = (-16..704)
      CONTAINER = /\A(?:String|StringIO|Array|Hash|Set|Thread::Queue)#/
      INDEX = /\[.*\]/

      def initialize(origins, block)
        @origins = origins
        @block = block
      end

      def name(findings)
        # @type var objects: Hash[untyped, Integer]
        objects = {}
        objects.compare_by_identity
        samples = findings.select(&:growing?).to_h { |finding| [finding, add_sample(objects, finding)] }
        @origins.forget_objects
        return if objects.empty? || Ractor.count > 1

        require_relative "../heap/live/search"
        chains = Heap::Live::Search.new(@block).chains(objects.keys.tap { objects.clear })
        samples.each { |finding, places| finding.held_by = commonest(chains.values_at(*places).compact) }
      end

      private

      # Returns their numbers in `objects`.
      def add_sample(objects, finding)
        sample = finding.objects.keys.flat_map { |class_name| @origins.retained(class_name, finding.location) }
        sample = buffer_owner(finding.location) if sample.empty? && grows_in_place?(finding)
        sample.map { |object| objects[object] ||= objects.size }.tap { sample.clear }
      end

      # A native library's buffer is no object's, whichever may have its size.
      def grows_in_place?(finding)
        frame = finding.frames.first or return false
        finding.blocks_per_iteration < 0.5 && (frame.source == finding.location || CONTAINER.match?(frame.label))
      end

      # Unless exactly one object fits the line's large blocks, there is no telling. A Hash has two.
      def buffer_owner(location)
        # @type var owners: Array[untyped]
        owners = []
        blocks = large_blocks(location)
        return owners if blocks.empty?

        require "objspace"
        GC.start # Arrays grow by the same steps, so garbage often has the very size
        pairs = blocks + blocks.combination(2).map(&:sum)
        ObjectSpace.each_object { |object| owners << object if fits?(object, blocks, pairs) }
        owners.size == 1 ? owners : owners.clear
      end

      def fits?(object, blocks, pairs)
        size = ObjectSpace.memsize_of(object)
        return false if size < LEAST_BUFFER

        case object
        when String, Array then blocks
        else pairs
        end.any? { |bytes| SLOT.cover?(size - bytes) }
      end

      # The tables of Ruby's allocation tracing are among them.
      def large_blocks(location)
        site = Mwrap[location] or return []
        counts = site.each.filter_map { |size, _| size if size >= LEAST_BUFFER }.tally
        counts.filter_map { |size, count| size if count == 1 }.max(MOST_BLOCKS)
      end

      # The check's own stack holds the sample, so that is no answer.
      def commonest(chains)
        alike = chains.reject { |chain| chain.root == :caller }.group_by { |chain| shape(chain) }
        alike.values.max_by(&:size)&.min_by { |chain| chain.steps.size }&.summary
      end

      def shape(chain) = chain.steps.uniq.map { |step| step.sub(INDEX, "") }.uniq
    end
  end
end
