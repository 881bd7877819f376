# frozen_string_literal: true

require_relative "readings"

module Mwrap
  class Check
    # Finds the lines that make the retained objects of some classes. An object with no block has no site, so two more
    # rounds run under Ruby's allocation tracing. The first replaces the entries of caches, and a line that still gains
    # survivors in the second is the leak.
    class ObjectOrigins
      SLOT_BYTES = 40
      OWN_CODE = [File.dirname(__FILE__), "<internal:"].freeze
      SAMPLE = 7

      def initialize(class_names)
        @gains = class_names.to_h { |name| [name, Hash.new(0)] }
        @sizes = class_names.to_h { |name| [name, Hash.new(0)] }
        @survivors = {}
        @began = GC.count
      end

      # The block must run one round.
      def trace
        return if @gains.empty?

        Mwrap.quiet { require "objspace" }
        Native.with_object_tracing do
          [-1, 1].each do |sign|
            yield
            Mwrap.quiet { count_survivors(sign) }
          end
        end
      end

      # The lines that gained survivors, with the largest gain first.
      def frames(class_name)
        gains = @gains.fetch(class_name).select { |_, gain| gain.positive? }.sort_by { |_, gain| -gain }
        gains.map { |(file, line), _| Frame.new(nil, file: Terminal.utf8(file), line: line) }
      end

      # The size that gained most survivors.
      def bytes_each(class_name) = @sizes.fetch(class_name).max_by(&:last)&.first || SLOT_BYTES

      # A sample of a class's surviving objects: those made at `location`, or else at the line that gained most.
      def retained(class_name, location)
        places = @survivors[class_name] or return []
        lines = places.transform_keys { |file, line| "#{Terminal.utf8(file)}:#{line}" }
        objects = lines[location] || lines[frames(class_name).first&.source.to_s] or return []
        Array.new(SAMPLE) { |index| objects[objects.size * index / SAMPLE] }
      end

      def forget_objects = @survivors.each_value { |lines| lines.each_value(&:clear) }.clear

      private

      def count_survivors(sign)
        LiveMemory.collect
        survivors = [] #: Array[untyped]
        ObjectSpace.each_object { |object| survivors << object if ObjectSpace.allocation_generation(object) }
        survivors.each { |object| count(object, sign) }
        survivors.clear
      end

      def count(object, sign)
        name = Census.class_name(object)
        gains = @gains[name] or return
        file = ObjectSpace.allocation_sourcefile(object)
        return if !file || OWN_CODE.any? { |prefix| file.start_with?(prefix) }

        # @type var place: [String, Integer]
        place = [file, ObjectSpace.allocation_sourceline(object)]
        gains[place] += sign
        note_survivor(object, name, place) if sign.positive?
        @sizes.fetch(name)[ObjectSpace.memsize_of(object)] += sign
      end

      # Skips objects from before the check, which are traced too if the program had tracing on already.
      def note_survivor(object, name, place)
        return if ObjectSpace.allocation_generation(object).to_i < @began

        ((@survivors[name] ||= {})[place] ||= []) << object
      end
    end

    # Finds what holds each growing leak. It follows several objects, in case one is about to be released.
    class Holders
      # Smaller blocks are too common for their size to identify their owner.
      LEAST_BUFFER = 4096
      MOST_BLOCKS = 6
      # How much an object's reported size may differ from the size of its blocks, in bytes.
      SLOT = (-16..704)
      CONTAINER = /\A(?:String|StringIO|Array|Hash|Set|Thread::Queue)#/
      INDEX = /\[.*\]/

      def initialize(origins, block)
        @origins = origins
        @block = block
      end

      def name(findings)
        objects = {} #: Hash[untyped, Integer]
        objects.compare_by_identity
        samples = findings.select(&:growing?).to_h { |finding| [finding, add_sample(objects, finding)] }
        @origins.forget_objects
        return if objects.empty? || Ractor.count > 1

        require_relative "../heap/search"
        chains = Heap::Live::Search.new(@block).chains(objects.keys.tap { objects.clear })
        samples.each { |finding, places| finding.held_by = commonest(chains.values_at(*places).compact) }
      end

      private

      # Adds some of the finding's objects to `objects`, and returns their indexes in it.
      def add_sample(objects, finding)
        sample = finding.objects.keys.flat_map { |class_name| @origins.retained(class_name, finding.location) }
        sample = buffer_owner(finding.location) if sample.empty? && grows_in_place?(finding)
        sample.map { |object| objects[object] ||= objects.size }.tap { sample.clear }
      end

      # Whether a Ruby object's buffer is growing. A C library's buffer has no owner, even if an object has its size.
      def grows_in_place?(finding)
        frame = finding.frames.first or return false
        finding.blocks_per_iteration < 0.5 && (frame.source == finding.location || CONTAINER.match?(frame.label))
      end

      # The one object whose size matches the line's large blocks, or none if several do. A Hash has two blocks.
      def buffer_owner(location)
        owners = [] #: Array[untyped]
        blocks = large_blocks(location)
        return owners if blocks.empty?

        require "objspace"
        GC.start # All Arrays grow by the same steps, so a garbage one often has the same size.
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

      # Sizes of the line's largest blocks. Some may be the tables of Ruby's allocation tracing.
      def large_blocks(location)
        site = Mwrap[location] or return []
        counts = site.each.filter_map { |size, _| size if size >= LEAST_BUFFER }.tally
        counts.filter_map { |size, count| size if count == 1 }.max(MOST_BLOCKS)
      end

      # The most common chain, ignoring those from the check's own stack, which holds the sample.
      def commonest(chains)
        alike = chains.reject { |chain| chain.root == :caller }.group_by { |chain| shape(chain) }
        alike.values.max_by(&:size)&.min_by { |chain| chain.steps.size }&.summary
      end

      def shape(chain) = chain.steps.uniq.map { |step| step.sub(INDEX, "") }.uniq
    end
  end
end
