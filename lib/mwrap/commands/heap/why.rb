# frozen_string_literal: true

require_relative "analysis"
require_relative "../../heap/reasons"
require_relative "../../heap/stack_contents"

module Mwrap
  module Commands
    # mwrap heap why
    class HeapWhy < HeapAnalysis
      USAGE = <<~TEXT
        Usage: mwrap heap why [OPTIONS] DUMP CLASS|ADDRESS
               mwrap heap why [OPTIONS] DUMP --stacks

        Shows the shortest path from a root to an object, and what refers to it. For a class, it
        does so for all its instances, with like paths grouped.
      TEXT

      private

      def name = "mwrap heap why"
      def usage = USAGE

      def define_flags(parser)
        parser.on("--stacks", "List what machine stacks, threads and fibers hold") { @stacks = true }
        super
      end

      def analyse(arguments)
        @stacks ? expect(arguments, 1..1, "one dump") : expect(arguments, 2..2, "a dump, and a class or an address")
        open_dump(arguments.fetch(0)) do |dump|
          next Mwrap::Heap::StackContents.new(dump, limit: @limit) if @stacks

          Mwrap::Heap::Reasons.new(dump, arguments.fetch(1), limit: @limit)
        end
      end
    end
  end
end
