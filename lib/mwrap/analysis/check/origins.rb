# frozen_string_literal: true

require_relative "readings"

module Mwrap
  class Check
    # Finds the lines that make the retained objects of some classes. An object with no block has no site, so two more
    # rounds run under Ruby's allocation tracing. The first replaces the entries of caches, and a line that still gains
    # survivors in the second is the leak.
    class ObjectOrigins
      SLOT_BYTES = 40
      OWN_CODE = [File.dirname(__FILE__), File.expand_path("../../support", File.dirname(__FILE__))].freeze
      # Objects from a core method that is written in Ruby, such as `clone`, are traced to it and not to its caller.
      RUBYS_CODE = "<internal:"
      NO_LINE = ["", 0].freeze #: [String, Integer]
      SAMPLE = 7
      # The most iterations in a round: enough to replace every entry of a large cache.
      LONGEST_ROUND = 50_000
      # A round has this many times fewer iterations than the run, and a short round than a whole one.
      SHORTER = 8
      # Survivors are as expected if their number is within this share of it.
      TOLERANCE = 0.2

      # `rates` has the objects that each iteration retains, by the name of their class.
      def initialize(rates)
        @rates = rates
        @survivors = {}
        @began = GC.count
        @length = 0
        clear
      end

      # Follows a run of `iterations`. The block must go on with it, up to the number that it is given. Tracing is
      # slow, so short rounds are tried first. They are enough if the survivors are only those of the leak.
      def trace(iterations, &run)
        return if @rates.empty?

        Mwrap.quiet { require "objspace" }
        whole = (iterations / SHORTER).clamp(1, LONGEST_ROUND)
        Native.with_object_tracing do
          [whole / SHORTER, whole].each do |length|
            next if length < whole && length < SAMPLE

            compare_rounds(iterations, length, &run)
            break if Mwrap.quiet { @rates.each_key.all? { |name| as_expected?(name) } }
          end
        end
      end

      # The lines that gained survivors, with the largest gain first.
      def frames(class_name)
        gains = gains_of_lines(class_name).sort_by { |_, gain| -gain }
        gains.map { |(file, line), _| Frame.new(nil, file: Terminal.utf8(file), line: line) }
      end

      # The size that gained most survivors.
      def bytes_each(class_name) = @sizes.fetch(class_name).max_by(&:last)&.first || SLOT_BYTES

      # A sample of a class's surviving objects: those made at `location`, or else at the line that gained most, or
      # else those with no line.
      def retained(class_name, location)
        places = @survivors[class_name] or return []
        lines = places.transform_keys { |file, line| "#{Terminal.utf8(file)}:#{line}" }
        objects = lines[location] || lines[frames(class_name).first&.source.to_s] || lineless(class_name) or return []
        Array.new(SAMPLE) { |index| objects[objects.size * index / SAMPLE] }
      end

      def forget_objects = @survivors.each_value { |lines| lines.each_value(&:clear) }.clear

      private

      def clear
        @gains = @rates.transform_values { Hash.new(0) }
        @sizes = @rates.transform_values { Hash.new(0) }
        @net = @rates.transform_values { 0 }
        forget_objects
      end

      def compare_rounds(start, length)
        Mwrap.quiet { clear }
        @length = length
        [-1, 1].each do |sign|
          yield start + (sign.negative? ? length : 2 * length)
          Mwrap.quiet { count_survivors(sign) }
        end
      end

      def gains_of_lines(name) = @gains.fetch(name).except(NO_LINE).select { |_, gain| gain.positive? }

      # The survivors with no line, if they are just what the leak made in two rounds, and so no cache is among them.
      def lineless(name)
        objects = @survivors.fetch(name)[NO_LINE]
        objects if objects && expected?(name, objects.size / 2)
      end

      # If the objects with no line would do alone, a line that gained too may be a cache's, and would get the blame.
      def as_expected?(name)
        at_lines = gains_of_lines(name).values.sum
        at_none = @gains.fetch(name)[NO_LINE]
        return at_lines.zero? if expected?(name, at_none)

        expected?(name, at_lines) || expected?(name, at_lines + at_none)
      end

      # A full cache gains traced survivors as a leak does, but its class has no more objects for it.
      def expected?(name, gained)
        due = @rates.fetch(name) * @length
        gained.between?(SAMPLE, 2 * @net.fetch(name)) && (gained - due).abs <= due * TOLERANCE
      end

      def count_survivors(sign)
        LiveMemory.collect
        Census.counts.slice(*@rates.keys).each { |name, count| @net[name] += sign * count }
        Heap::Live.traced_objects.each { |object| count(object, sign) }.clear
      end

      def count(object, sign)
        name = Census.class_name(object)
        gains = @gains[name] or return
        place = place_of(object) or return
        gains[place] += sign
        note_survivor(object, name, place) if sign.positive?
        # Without a line, the object's blocks are another finding, and its size would count them twice.
        @sizes.fetch(name)[ObjectSpace.memsize_of(object)] += sign if place != NO_LINE
      end

      def place_of(object)
        file = ObjectSpace.allocation_sourcefile(object)
        return if !file || file.start_with?(*OWN_CODE)

        file.start_with?(RUBYS_CODE) ? NO_LINE : [file, ObjectSpace.allocation_sourceline(object)]
      end

      # Skips objects from before the check, which are traced too if the program had tracing on already.
      def note_survivor(object, name, place)
        return if ObjectSpace.allocation_generation(object).to_i < @began

        ((@survivors[name] ||= {})[place] ||= []) << object
      end
    end
  end
end
