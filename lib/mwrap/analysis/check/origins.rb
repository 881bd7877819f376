# frozen_string_literal: true

require_relative "gains"
require_relative "live_memory"

module Mwrap
  class Check
    # Finds the lines that make the retained objects of some classes. An object with no block has no site, so two more
    # rounds run under Ruby's allocation tracing. The first replaces the entries of caches, and a line that still gains
    # survivors in the second is the leak.
    class ObjectOrigins
      OWN_CODE = [File.dirname(__FILE__), File.expand_path("../../support", File.dirname(__FILE__))].freeze
      # Objects from a core method that is written in Ruby, such as `clone`, are traced to it and not to its caller.
      RUBYS_CODE = "<internal:"
      SAMPLE = 7
      # The most iterations in a round: enough to replace every entry of a large cache.
      LONGEST_ROUND = 50_000
      # A round has this many times fewer iterations than the run, and a short round than a whole one.
      SHORTER = 8
      # Ruby goes through every enabled TracePoint for each object that it traces, so with more this takes minutes.
      MOST_TRACE_POINTS = 10_000

      # `rates` has the objects that each iteration retains, by the name of their class.
      def initialize(rates)
        @rates = rates
        @gains = rates.transform_values { Gains.new(0.0) }
        @began = GC.count
      end

      # Follows a run of `iterations`. The block must go on with it, up to the number that it is given. Tracing is
      # slow, so short rounds are tried first. They are enough if the survivors are only those of the leak.
      def trace(iterations, &run)
        return unless traceable?(iterations)

        Mwrap.quiet { require "objspace" }
        whole = (iterations / SHORTER).clamp(1, LONGEST_ROUND)
        Native.with_object_tracing do
          [whole / SHORTER, whole].each do |length|
            next if length < whole && length < SAMPLE

            compare_rounds(iterations, length, &run)
            break if Mwrap.quiet { @gains.each_value.all?(&:as_expected?) }
          end
        end
      end

      # Yields each part of a class's leak: its lines as Frames, its objects in an iteration, and their slots' bytes.
      def each_part(class_name)
        @gains.fetch(class_name).parts.each do |part|
          rate = @rates.fetch(class_name) * part.share
          yield part.places.map { frame(_1) }, rate, rate * part.bytes_each
        end
      end

      # A sample of a class's surviving objects, from `location` if it made any.
      def retained(class_name, location)
        objects = @gains[class_name]&.survivors { |place| frame(place).source == location } or return []
        Array.new(SAMPLE) { |index| objects[objects.size * index / SAMPLE] }
      end

      def forget_objects = @gains.each_value(&:forget_objects)

      private

      def traceable?(iterations) = @rates.any? && @rates["TracePoint"].to_f * iterations <= MOST_TRACE_POINTS
      def frame(place) = Frame.new(nil, file: Terminal.utf8(place[0]), line: place[1])

      def compare_rounds(start, length)
        Mwrap.quiet do
          forget_objects
          @gains = @rates.transform_values { |rate| Gains.new(rate * length) }
        end
        [-1, 1].each do |sign|
          yield start + (sign.negative? ? length : 2 * length)
          Mwrap.quiet { count_survivors(sign) }
        end
      end

      def count_survivors(sign)
        LiveMemory.collect
        Census.counts.each { |name, count| @gains[name]&.count_all(count, sign) }
        Heap::Live.traced_objects.each { |object| count(object, sign) }.clear
      end

      def count(object, sign)
        gains = @gains[Census.class_name(object)] or return
        place = place_of(object) or return
        gains.count(object, place, sign)
      end

      # Objects from before the check are traced too if the program had tracing on already.
      def place_of(object)
        file = ObjectSpace.allocation_sourcefile(object)
        return if !file || file.start_with?(*OWN_CODE) || ObjectSpace.allocation_generation(object).to_i < @began

        file.start_with?(RUBYS_CODE) ? Gains::NO_LINE : [file, ObjectSpace.allocation_sourceline(object)]
      end
    end
  end
end
