# frozen_string_literal: true

require_relative "origins"
require_relative "owners"

module Mwrap
  class Check
    # Finds what holds each growing leak. It follows several objects, in case one is about to be released.
    class Holders
      INDEX = /\[.*\]/

      # Where a leak's objects pile up. `addresses` lead there, and `block` is that of a Proc that piles up.
      Holder = Struct.new(:root, :addresses, :block) do
        # @implements Holder
        def same?(other)
          return addresses.include?(other.addresses.last) || other.addresses.include?(addresses.last) if
            addresses.any? && other.addresses.any?

          root == other.root && root != Heap::Live::Search::VM && block == other.block
        end
      end

      def initialize(origins, block, iterations)
        @origins = origins
        @block = block
        @iterations = iterations
      end

      def name(findings)
        growing = findings.select(&:growing?)
        return @origins.forget_objects if growing.empty? || !searchable?

        require_relative "../heap/search"
        objects = {} #: Hash[untyped, Integer]
        samples = without_gc { take_samples(objects.compare_by_identity, growing) }
        return if objects.empty?

        chains = Heap::Live::Search.new(@block).chains(objects.keys.tap { objects.clear })
        samples.each { |finding, places| describe(finding, commonest(chains.values_at(*places).compact)) }
      end

      private

      def searchable? = Ractor.count < 2 && !Native.status[:off].key?(:heap)

      # An address is good only until the next GC.
      def without_gc
        was_disabled = GC.disable
        begin
          yield
        ensure
          GC.enable unless was_disabled
        end
      end

      # Adds some of each finding's objects to `objects`, and returns their indexes in it.
      def take_samples(objects, findings)
        findings.to_h do |finding|
          sample = finding.objects.keys.flat_map { |class_name| @origins.retained(class_name, finding.location) }
          sample = (@owners ||= Owners.new(@iterations)).sample(finding) if sample.empty?
          [finding, sample.map { |object| objects[target(object)] ||= objects.size }.tap { sample.clear }]
        end
      ensure
        @origins.forget_objects
      end

      # Ruby keeps the text of a Symbol for as long as the program keeps the Symbol.
      def target(object)
        symbol = Heap::Live.as_symbol(object)
        Heap::Live.immediate?(symbol) ? object : symbol
      end

      # The chains of the most common shape, ignoring those from the check's own stack, which holds the sample.
      def commonest(chains)
        names, others = chains.reject { |chain| chain.root == :caller }.partition { |chain| name?(chain) }
        others.group_by { |chain| shape(chain) }.values.max_by(&:size) || names
      end

      # Names come with any leak of methods, so they say little of its cause.
      def name?(chain) = chain.steps.first == Heap::Live::Search::SYMBOLS

      def shape(chain) = chain.steps.uniq.map { |step| step.sub(INDEX, "") }.uniq

      def describe(finding, chains)
        shortest = chains.min_by { |chain| chain.steps.size } or return
        finding.held_by = shortest.summary
        # Objects with no line may be of several leaks, which a holder would join.
        finding.holder = holder_of(chains, shortest) if finding.frames.any? && !name?(shortest)
      end

      def holder_of(chains, shortest)
        objects = shortest.objects
        shared = objects.take_while.with_index { |object, at| chains.all? { |chain| chain.objects[at] == object } }
        Holder.new(shortest.steps.fetch(0), shared.reject { _1[1] }.map(&:first),
                   objects.drop(shared.size).filter_map(&:last).first)
      end
    end
  end
end
