# frozen_string_literal: true

require_relative "analysis"
require_relative "../../heap/retainers"

module Mwrap
  module Commands
    # mwrap heap top
    class HeapTop < HeapAnalysis
      USAGE = <<~TEXT
        Usage: mwrap heap top [OPTIONS] DUMP

        Shows the objects that keep most memory alive, each with its path from a root.
      TEXT

      private

      def name = "mwrap heap top"
      def usage = USAGE

      def define_flags(parser)
        parser.on("--all", "Also show holders of what is shown, and its parts") { @all = true }
        super
      end

      def analyse(arguments)
        expect(arguments, 1..1, "one dump")
        open_dump(arguments.fetch(0)) { |dump| Mwrap::Heap::Retainers.new(dump, collapse: !@all, limit: @limit) }
      end
    end
  end
end
