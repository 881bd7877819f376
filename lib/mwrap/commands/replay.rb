# frozen_string_literal: true

require_relative "command"
require_relative "printing"
require_relative "../replay"

module Mwrap
  module Commands
    # mwrap replay TRACE
    class Replay < Command
      include Printing

      USAGE = <<~TEXT
        Usage: mwrap replay [OPTIONS] TRACE

        Makes the malloc calls that `mwrap --trace DIR COMMAND` recorded on each allocator, and compares
        their memory and time. TRACE is a *.mwtrace, or a folder, which stands for its largest one.
        The allocators are glibc, glibc-arena2, jemalloc, tcmalloc and mimalloc. Settings follow a name:

          mwrap replay tmp/traces
          mwrap replay tmp/traces -a glibc -a 'jemalloc MALLOC_CONF=narenas:2' -a ./libother.so
      TEXT

      def initialize
        super
        @format = "text"
        @allocators = []
      end

      private

      def name = "mwrap replay"
      def usage = USAGE

      def define_flags(parser)
        parser.on("-a", "--allocator NAME", "A name or a path; repeat it (default: all that are installed)") do |text|
          @allocators << Mwrap::Replay::Allocator.new(text)
        end
        number(parser, "--repeats N", "Runs on each allocator (default #{Mwrap::Replay::REPEATS})") do |count|
          @repeats = count.positive? ? count : raise(Failure, "--repeats needs at least 1.")
        end
        parser.on("--max-memory SIZE", "Refuse a trace that needs more (default: 3/4 of what is free)") do |text|
          @max_memory = Mwrap::Replay::MemoryCap.parse(text)
        end
        define_printing_flags(parser, %w[text json html])
      end

      def run(paths)
        raise Failure, "give one trace, or one folder of them. See `#{name} --help`." unless paths.one?

        result = Mwrap::Replay.new(paths.fetch(0), repeats: @repeats, max_memory: @max_memory).compare(@allocators)
        @format == "html" ? writing { |io| io << result.to_html } : print_result(result)
        0
      rescue Interrupt
        raise Failure.new("the replay was interrupted.", status: 130)
      end
    end
  end
end
