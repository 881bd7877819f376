# frozen_string_literal: true

require_relative "../../support/procfs"

module Mwrap
  class Check
    # What leaked Files or Fibers use up long before memory. A run may take half of what was left, so that there is
    # enough to name the leak, and for the tests that follow.
    class Supplies
      NAMES = { descriptors: "file descriptors", mappings: "memory mappings" }.freeze
      # A round that is this much shorter than the last would add nothing.
      SHORTEST_ROUND = 0.25

      def initialize
        @used = @before = @at_start = in_use
        @limits = { descriptors: Process.getrlimit(:NOFILE).first, mappings: Procfs.most_mappings }
      end

      # Call after each round's GC.
      def measure
        @before = @used
        @used = in_use
      end

      # How many more rounds like the last there is enough for.
      def rounds_left = NAMES.each_key.map { |name| rounds_of(name) }.min.to_f

      # The name of one that has too little left for another round, or nil.
      def scarce = NAMES.each_key.find { |name| rounds_of(name) < SHORTEST_ROUND }

      private

      def in_use = { descriptors: Procfs.descriptors(:self), mappings: Procfs.maps(:self).count("\n") }

      def rounds_of(name)
        gained = @used.fetch(name) - @before.fetch(name)
        limit = @limits.fetch(name)
        return Float::INFINITY unless limit && gained.positive?

        (((@at_start.fetch(name) + limit) / 2.0) - @used.fetch(name)) / gained
      end
    end
  end
end
