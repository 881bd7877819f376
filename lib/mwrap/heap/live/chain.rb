# frozen_string_literal: true

module Mwrap
  module Heap
    # The references that lead from a root to an object. It holds only text, and so keeps nothing alive.
    class Chain
      ARROW = " → "
      MOST_SHOWN = 24

      # One String a reference, from the root on.
      attr_reader :steps
      alias to_a steps

      # :program for a name in the program, :thread for another thread's stack, :vm, :caller if
      # only the caller's own variables hold the object, or :none for an immediate value.
      attr_reader :root

      def initialize(root, steps)
        @root = root
        @steps = steps.freeze
      end

      def to_s = summary.join(ARROW)
      def inspect = "#<#{self.class} #{self}>"

      # The steps, with runs counted, and the middle of a very long chain left out.
      def summary
        runs = steps.chunk_while { |one, other| one == other }.flat_map do |run|
          run.size > 2 ? ["#{run.first} (#{run.size} times)"] : run
        end
        return runs if runs.size <= MOST_SHOWN

        [*runs.first(MOST_SHOWN / 2), "(#{runs.size - MOST_SHOWN} more)", *runs.last(MOST_SHOWN / 2)]
      end
    end
  end
end
