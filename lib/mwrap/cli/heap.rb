# frozen_string_literal: true

require_relative "../analysis/heap/histogram"
require_relative "../analysis/heap/retainers"
require_relative "../views/text/heap"
require_relative "command"
require_relative "heap_dump"
require_relative "printing"

module Mwrap
  module CLI
    class HeapCommand < Command
      USAGE = <<~TEXT
        Usage: mwrap heap SUBCOMMAND [OPTIONS]

        Ruby objects: what is piling up, and who keeps it alive. A DUMP is any file of
        ObjectSpace.dump_all, gzipped or not, or - for standard input.

          dump PID -o FILE        Take a dump of a running process
          redact DUMP -o FILE     Copy a dump without the contents of its strings
          trace PID on|off        Have its new objects carry their line and generation
          histo DUMP              Count and bytes, by class
          top DUMP                What keeps most alive, with its path from a root
          why DUMP CLASS|ADDRESS  Paths from roots, and direct referrers
          diff OLD NEW [NEWER]    What grew; with three, what was born and stayed
      TEXT
      SUBCOMMANDS = %w[dump redact trace histo top why diff].freeze

      def call(arguments)
        subcommand = arguments.first.to_s
        return super unless SUBCOMMANDS.include?(subcommand)

        CLI.const_get("Heap#{subcommand.capitalize}Command", false).new.call(arguments.drop(1))
      end

      private

      def run(arguments)
        given = arguments.empty? ? "needs" : "has no subcommand #{arguments.first}. It takes"
        raise Failure, "heap #{given} one of #{SUBCOMMANDS.join(", ")}. See `#{name} --help`."
      end
    end

    # The base of the commands that read heap dumps.
    class HeapAnalysis < Command
      include Printing

      private

      def define_flags(parser)
        number(parser, "-n", "--limit N", "How many rows (0 for all)") { |limit| @limit = limit }
        define_printing_flags(parser)
      end

      def run(arguments)
        result, view = analyse(arguments)
        result.notes.each { |note| Terminal.say(note) } if @format == "json" || @output
        print_result(result) { view.new(result, width: width, limit: @limit) }
        0
      end

      def expect(arguments, counts, what)
        return if counts.cover?(arguments.size)

        raise Failure, "#{name.delete_prefix("mwrap ")} needs #{what}. See `#{name} --help`."
      end

      def open_dump(path, &)
        if path.match?(/\A\d+\z/) && !File.exist?(path)
          raise Failure, "#{path} is no file. For a running process, first run `mwrap heap dump #{path} -o FILE`."
        end

        Heap::Dump.open(path, progress: Progress.on_terminal, fingerprints: @fingerprints || false, &)
      end
    end

    # The base of those that group a dump's objects.
    class HeapGrouping < HeapAnalysis
      private

      def define_flags(parser)
        choice(parser, "--by KEY", Heap::Histogram::GROUPINGS) { |by| @by = by }
        choice(parser, "--sort FIGURE", Heap::Histogram::SORTS) { |sort| @sort = sort }
        super
      end

      def grouping = { by: @by || "class", sort: @sort }
    end

    class HeapHistoCommand < HeapGrouping
      USAGE = <<~TEXT
        Usage: mwrap heap histo [OPTIONS] DUMP

        Counts objects and their own bytes, by class. The other groupings need a dump that was
        taken with allocation tracing on.
      TEXT

      private

      def analyse(arguments)
        expect(arguments, 1..1, "one dump")
        [open_dump(arguments.fetch(0)) { |dump| Heap::Histogram.new(dump, **grouping) }, Text::HistogramView]
      end
    end

    class HeapTopCommand < HeapAnalysis
      USAGE = <<~TEXT
        Usage: mwrap heap top [OPTIONS] DUMP

        Shows the objects that keep most memory alive, each with its path from a root.
      TEXT

      private

      def define_flags(parser)
        parser.on("--all", "Also show holders of what is shown, and its parts") { @all = true }
        super
      end

      def analyse(arguments)
        expect(arguments, 1..1, "one dump")
        open_dump(arguments.fetch(0)) do |dump|
          [Heap::Retainers.new(dump, collapse: !@all, limit: @limit || Text::LIMIT), Text::RetainersView]
        end
      end
    end

    class HeapWhyCommand < HeapAnalysis
      USAGE = <<~TEXT
        Usage: mwrap heap why [OPTIONS] DUMP CLASS|ADDRESS
               mwrap heap why [OPTIONS] DUMP --stacks

        Shows the shortest path from a root to an object, and what refers to it. For a class, it
        does so for all its instances, with like paths grouped.
      TEXT

      private

      def define_flags(parser)
        parser.on("--stacks", "List what machine stacks, threads and fibers hold") { @stacks = true }
        super
      end

      def analyse(arguments)
        @stacks ? expect(arguments, 1..1, "one dump") : expect(arguments, 2..2, "a dump, and a class or an address")
        open_dump(arguments.fetch(0)) do |dump|
          next [Heap::StackContents.new(dump), Text::StackContentsView] if @stacks

          [Heap::Reasons.new(dump, arguments.fetch(1)), Text::ReasonsView]
        end
      end
    end

    class HeapDiffCommand < HeapGrouping
      USAGE = <<~TEXT
        Usage: mwrap heap diff [OPTIONS] OLD NEW [NEWER]

        Shows the change by class between two dumps of one process. With three, it shows what was
        born between the first two and is still there in the third.
      TEXT

      private

      def analyse(arguments)
        expect(arguments, 2..3, "two or three dumps")
        raise Failure, "only one dump can come from standard input." if arguments.count("-") > 1

        @fingerprints = arguments.size == 3
        return [Heap::Survivors.new(arguments, method(:open_dump), **grouping), Text::SurvivorsView] if @fingerprints

        [Heap::Change.new(arguments, method(:open_dump), **grouping), Text::ChangeView]
      end
    end
  end
end
