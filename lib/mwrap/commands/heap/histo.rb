# frozen_string_literal: true

require_relative "analysis"

module Mwrap
  module Commands
    # mwrap heap histo
    class HeapHisto < HeapAnalysis
      USAGE = <<~TEXT
        Usage: mwrap heap histo [OPTIONS] DUMP

        Counts objects and their own bytes, by class. The other groupings need a dump that was
        taken with allocation tracing on.
      TEXT

      private

      def name = "mwrap heap histo"
      def usage = USAGE

      def define_flags(parser)
        define_grouping_flags(parser)
        super
      end

      def analyse(arguments)
        expect(arguments, 1..1, "one dump")
        open_dump(arguments.fetch(0)) { |dump| Mwrap::Heap::Histogram.new(dump, **grouping) }
      end
    end
  end
end
