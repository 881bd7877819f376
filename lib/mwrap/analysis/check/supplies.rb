# frozen_string_literal: true

require_relative "../../support/procfs"

module Mwrap
  class Check
    # What leaked Files or Fibers use up long before memory. A run takes only a part of what was left, since
    # naming the leak needs up to three tenths more calls.
    class Supplies
      NAMES = { descriptors: "file descriptors", mappings: "memory mappings" }.freeze
      SHARE = 2 / 3.0

      def initialize
        # Changed in place. Up to Ruby 3.2, a new Hash would get a block in the next GC, and seem to be the program's.
        @used = in_use
        @before = @used.dup
        @at_start = @used.dup
        @limits = { descriptors: Process.getrlimit(:NOFILE).first, mappings: Procfs.most_mappings }
      end

      # Call after each round's GC.
      def measure
        @before.merge!(@used)
        @used.merge!(in_use)
      end

      # The run's share is then of what was left at the last measurement.
      def restart = @at_start.merge!(@used)

      # How many more rounds like the last there is enough for.
      def rounds_left = NAMES.each_key.map { |name| rounds_of(name) }.min.to_f

      # The name of one whose share has been taken, and of which the last round still took more, or nil.
      def scarce = NAMES.each_key.find { |name| rounds_of(name) <= 0 }

      private

      def in_use = { descriptors: Procfs.descriptors(:self), mappings: Procfs.mappings(:self) }

      def rounds_of(name)
        gained = @used.fetch(name) - @before.fetch(name)
        limit = @limits.fetch(name)
        return Float::INFINITY unless limit && gained.positive?

        start = @at_start.fetch(name)
        (((limit - start) * SHARE) - (@used.fetch(name) - start)) / gained
      end
    end
  end
end
