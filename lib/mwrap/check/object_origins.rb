# frozen_string_literal: true

module Mwrap
  class Check
    # Where the retained objects of some classes are made. An object with no block has no site, so
    # two more rounds run under Ruby's own allocation tracing. The first lets caches turn over, and
    # the line that still gains survivors in the second is the one.
    class ObjectOrigins
      SLOT_BYTES = 40
      OWN_CODE = [File.dirname(__FILE__), "<internal:"].freeze
      SAMPLE = 7

      def initialize(class_names)
        @gains = class_names.to_h { |name| [name, Hash.new(0)] }
        @sizes = {}
        @survivors = {}
        @began = GC.count
      end

      # The block runs one round.
      def trace
        return if @gains.empty?

        Mwrap.quiet { require "objspace" }
        @ours = !ObjectSpace.allocation_sourcefile(Object.new)
        ObjectSpace.trace_object_allocations do
          [-1, 1].each do |sign|
            yield
            Mwrap.quiet { count_survivors(sign) }
          end
        end
      ensure
        ObjectSpace.trace_object_allocations_clear if @ours
      end

      # The lines that gained survivors, most first.
      def frames(class_name)
        gains = @gains.fetch(class_name).select { |_, gain| gain.positive? }.sort_by { |_, gain| -gain }
        gains.map { |(file, line), _| Report::Frame.new(nil, file: Snapshot::Facts.text(file), line: line) }
      end

      def bytes_each(class_name) = @sizes.fetch(class_name, SLOT_BYTES)

      # Some objects of a class that the traced rounds left behind: of this line, or of the one that gained most.
      def retained(class_name, location)
        places = @survivors[class_name] or return []
        lines = places.transform_keys { |file, line| "#{Snapshot::Facts.text(file)}:#{line}" }
        objects = lines[location] || lines[frames(class_name).first&.source.to_s] or return []
        Array.new(SAMPLE) { |index| objects[objects.size * index / SAMPLE] }
      end

      def forget_objects = @survivors.each_value { |lines| lines.each_value(&:clear) }.clear

      private

      def count_survivors(sign)
        Reading.collect
        # @type var survivors: Array[untyped]
        survivors = []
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
        size = ObjectSpace.memsize_of(object)
        @sizes[name] = size if size < @sizes.fetch(name, size + 1)
      end

      # Tracing may have been on for long before the check.
      def note_survivor(object, name, place)
        return if ObjectSpace.allocation_generation(object).to_i < @began

        ((@survivors[name] ||= {})[place] ||= []) << object
      end
    end
  end
end
