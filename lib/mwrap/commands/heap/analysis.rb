# frozen_string_literal: true

require_relative "../command"
require_relative "../printing"
require_relative "../../heap/dump"
require_relative "../../heap/histogram"

module Mwrap
  module Commands
    # What the commands that read heap dumps share.
    class HeapAnalysis < Command
      include Printing

      private

      def define_flags(parser)
        number(parser, "-n", "--limit N", "How many rows (0 for all)") { |limit| @limit = limit }
        define_printing_flags(parser)
      end

      def define_grouping_flags(parser)
        choice(parser, "--by KEY", Mwrap::Heap::Histogram::GROUPINGS) { |by| @by = by }
        choice(parser, "--sort FIGURE", Mwrap::Heap::Histogram::SORTS) { |sort| @sort = sort }
      end

      def grouping = { by: @by || "class", sort: @sort, limit: @limit }

      def run(arguments)
        view = analyse(arguments)
        view.notes.each { |note| Terminal.say(note) } if @format == "json" || @output
        print_result(view)
        0
      end

      def expect(arguments, counts, what)
        return if counts.cover?(arguments.size)

        raise Failure, "#{name.delete_prefix("mwrap ")} needs #{what}. See `#{name} --help`."
      end

      def open_dump(path, &)
        Mwrap::Heap::Dump.open(path, progress: Progress.on_terminal, fingerprints: @fingerprints || false, &)
      end
    end
  end
end
