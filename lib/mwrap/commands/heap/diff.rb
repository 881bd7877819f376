# frozen_string_literal: true

require_relative "analysis"
require_relative "../../heap/change"
require_relative "../../heap/survivors"

module Mwrap
  module Commands
    # mwrap heap diff
    class HeapDiff < HeapAnalysis
      USAGE = <<~TEXT
        Usage: mwrap heap diff [OPTIONS] OLD NEW [NEWER]

        Shows the change by class between two dumps of one process. With three, it shows what was
        born between the first two and is still there in the third.
      TEXT

      private

      def name = "mwrap heap diff"
      def usage = USAGE

      def define_flags(parser)
        define_grouping_flags(parser)
        super
      end

      def analyse(arguments)
        expect(arguments, 2..3, "two or three dumps")
        raise Failure, "only one dump can come from standard input." if arguments.count("-") > 1

        @fingerprints = arguments.size == 3
        (@fingerprints ? Mwrap::Heap::Survivors : Mwrap::Heap::Change).new(arguments, method(:open_dump), **grouping)
      end
    end
  end
end
