# frozen_string_literal: true

module Mwrap
  class Check
    # How the traced survivors of one class changed in a round, by the place that made them.
    class Gains
      # Objects from a core method that is written in Ruby, such as `clone`, have this place.
      NO_LINE = ["", 0].freeze #: [String, Integer]
      # Fewer survivors may be chance.
      FEWEST = 7
      # Survivors are as expected if their number is within this share of it.
      TOLERANCE = 0.2
      # For a class that gained no traced object.
      SMALLEST_SLOT = 40

      # Some of the leak: `share` of its objects, with slots of `bytes_each`. The first of `places` made most of them.
      Part = Struct.new(:places, :share, :bytes_each)

      # `due` is the number of objects that the leak makes in the round.
      def initialize(due)
        @due = due
        # By the places' hashes, so that the first count leaves no objects for the second to find.
        @counts = Hash.new(0)
        @bytes = Hash.new(0)
        @earlier = Hash.new(0)
        @survivors = {}
        @net = 0
      end

      # Each takes -1 at the start of the round, and 1 at its end.
      def count_all(count, sign) = @net += sign * count

      def count(object, place, sign)
        @counts[place.hash] += sign
        @bytes[place.hash] += sign * Native.slot_size(object)
        sign.positive? ? (@survivors[place] ||= []) << object : @earlier[place.hash] += 1
      end

      # If the objects with no line would do alone, a line that gained too may be a cache's, and would get the blame.
      def as_expected?
        at_lines = lines.sum { gain(_1) }
        return at_lines.zero? if expected?(gain(NO_LINE))

        expected?(at_lines) || expected?(at_lines + gain(NO_LINE))
      end

      # The line that gained most has all that no other line is sure to have leaked.
      def parts
        total = places.sum { gain(_1) }
        sure = sure_lines(total)
        others = sure.map { |line| Part.new([line], gain(line).fdiv(total), bytes_each([line])) }
        rest = others.inject(1.0) { |left, part| left - part.share }
        [Part.new(lines - sure, rest, bytes_each(leaking_places(total) - sure)), *others]
      end

      # Those made at the place for which the block is true, or else at the line that gained most, or else at no line.
      def survivors(&)
        place = @survivors.keys.find(&) || lines.first
        place ? @survivors[place] : lineless
      end

      def forget_objects = @survivors.each_value(&:clear)

      private

      def gain(place) = @counts[place.hash]
      def places = @survivors.keys.select { gain(_1).positive? }.sort_by { |place| [-gain(place), place] }
      def lines = places - [NO_LINE]

      # With more survivors than expected, a cache has some, and their size would mislead.
      def leaking_places(total) = expected?(total) ? places : (lines + places).first(1)

      def bytes_each(places)
        [places.sum { @bytes[_1.hash] } / [places.sum { gain(_1) }, 1].max, SMALLEST_SLOT].max
      end

      # A full cache gains traced survivors, and so does a buffer between two flushes. Neither adds to what is due, so
      # together they gained at most `spare`. A leak also gains alike in both rounds.
      def sure_lines(total)
        spare = [total - [@net, @due].min.to_f, 0].max
        lines.drop(1).select do |line|
          gain(line) >= [FEWEST, spare / TOLERANCE].max && @earlier[line.hash].between?(gain(line) / 2, gain(line) * 2)
        end
      end

      # Only if they are just what the leak made in two rounds, and so no cache is among them.
      def lineless = @survivors[NO_LINE]&.then { |objects| objects if expected?(objects.size / 2) }

      # A full cache gains traced survivors as a leak does, but its class has no more objects for it.
      def expected?(gained) = gained.between?(FEWEST, 2 * @net) && (gained - @due).abs <= @due * TOLERANCE
    end
  end
end
