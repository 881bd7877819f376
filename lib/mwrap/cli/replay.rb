# frozen_string_literal: true

require_relative "../analysis/replay/replay"
require_relative "../support/quantity"
require_relative "../views/text/replay"
require_relative "command"
require_relative "printing"

module Mwrap
  module CLI
    class ReplayCommand < Command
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

      def define_flags(parser)
        parser.on("-a", "--allocator NAME", "A name or a path; repeat it (default: all that are installed)") do |text|
          @allocators << Replay::Allocator.new(text)
        end
        number(parser, "--repeats N", "Runs on each allocator (default #{Replay::REPEATS})") do |count|
          @repeats = count.positive? ? count : raise(Failure, "--repeats needs at least 1.")
        end
        parser.on("--max-memory SIZE", "Refuse a trace that needs more (default: 3/4 of what is free)") do |text|
          @max_memory = Quantity.bytes(text).to_i
          raise Failure, "--max-memory needs a size, such as 4g, but got \"#{text}\"." if @max_memory&.zero?
        end
        define_printing_flags(parser, %w[text json html])
      end

      def run(paths)
        raise Failure, "give one trace, or one folder of them. See `#{name} --help`." unless paths.one?

        result = Replay.new(paths.fetch(0), repeats: @repeats, max_memory: @max_memory).compare(@allocators)
        @format == "html" ? print_page(result) : print_result(result) { Text::ReplayView.new(result, width: width) }
        0
      end

      def print_page(comparison)
        require_relative "../views/html/html"
        writing { |io| io << Html.replay(Text::ReplayView.new(comparison).page_data) }
      end
    end
  end
end
