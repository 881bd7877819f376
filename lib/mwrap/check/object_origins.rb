# frozen_string_literal: true

module Mwrap
  class Check
    # Where the retained objects of some classes are made. An object with no block has no site, so
    # a few more iterations run under Ruby's own allocation tracing.
    class ObjectOrigins
      SLOT_BYTES = 40

      def initialize(class_names)
        @class_names = class_names
        @places = {}
      end

      def trace
        return if @class_names.empty?

        Mwrap.quiet { require "objspace" }
        ours = !ObjectSpace.allocation_sourcefile(Object.new)
        ObjectSpace.trace_object_allocations do
          yield
          Mwrap.quiet { find_survivors }
        end
      ensure
        ObjectSpace.trace_object_allocations_clear if ours
      end

      # The line that made most of the survivors, if any did.
      def frame(class_name)
        file, line = busiest(class_name)&.first
        Report::Frame.new(nil, file: Snapshot::Facts.text(file), line: line) if file
      end

      def bytes_each(class_name) = busiest(class_name)&.last&.min || SLOT_BYTES

      private

      def busiest(class_name) = @places[class_name]&.max_by { |_, sizes| sizes.size }

      def find_survivors
        Reading.collect
        # @type var survivors: Array[untyped]
        survivors = []
        ObjectSpace.each_object { |object| survivors << object if ObjectSpace.allocation_generation(object) }
        survivors.each { |object| note(object) }
      end

      def note(object)
        name = Census.class_name(object)
        return unless @class_names.include?(name)

        file = ObjectSpace.allocation_sourcefile(object)
        return if !file || file.start_with?(File.dirname(__FILE__), "<internal:")

        places = @places[name] ||= {}
        (places[[file, ObjectSpace.allocation_sourceline(object)]] ||= []) << ObjectSpace.memsize_of(object)
      end
    end
  end
end
