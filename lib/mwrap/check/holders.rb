# frozen_string_literal: true

module Mwrap
  class Check
    # Says who holds each growing leak. It asks about several objects, lest one be on its way out.
    class Holders
      # A smaller block has too many like it to tell its owner by size.
      LEAST_BUFFER = 4096
      # An object's size is its blocks', and at most this for its slot.
      LARGEST_SLOT = 704
      INDEX = /\[.*\]/

      def initialize(origins, block)
        @origins = origins
        @block = block
      end

      def name(findings)
        # @type var objects: Hash[untyped, Integer]
        objects = {}.compare_by_identity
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
        sample = buffer_owner(finding.location) if sample.empty?
        sample.map { |object| objects[object] ||= objects.size }.tap { sample.clear }
      end

      # A String or an Array that grows in place. Unless exactly one object fits the block, there is no telling.
      def buffer_owner(location)
        # @type var owners: Array[untyped]
        owners = []
        sizes = large_blocks(location)
        return owners if sizes.empty? || sizes.size > 3

        require "objspace"
        fitting = [sizes.max.to_i, sizes.sum]
        ObjectSpace.each_object do |object|
          size = ObjectSpace.memsize_of(object)
          owners << object if size >= LEAST_BUFFER && fitting.any? { |blocks| (size - blocks).abs <= LARGEST_SLOT }
        end
        owners.size == 1 ? owners : owners.clear
      end

      def large_blocks(location)
        site = Mwrap[location] or return []
        site.each.filter_map { |size, _| size if size >= LEAST_BUFFER }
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
