# frozen_string_literal: true

require_relative "command"
require_relative "../launcher"

module Mwrap
  module Commands
    # mwrap COMMAND...
    class Run < Command
      USAGE = <<~TEXT
        Usage: mwrap [OPTIONS] [--] COMMAND...
               mwrap SUBCOMMAND [OPTIONS]

        Runs COMMAND and charges each malloc'ed block to the Ruby line that caused it.
        As it ends, the lines that hold the most memory are printed to standard error.

          mwrap ruby app.rb
          mwrap bundle exec puma

        Subcommands:
          doctor                 Check that tracking works here
      TEXT

      VARIABLE = <<~TEXT

        MWRAP=key:value,... in the environment:
          dump_path:FILE         At exit, append every location's totals (%p is the pid)
          dump_fd:N              Write them to descriptor N instead
          dump_min:SIZE          Only the locations that allocated more than SIZE
          dump_heap:MASK         Add 1 heap page statistics, 2 every page; 4 no locations
          locate:portable        Find lines through Ruby's public API alone (slower)
      TEXT

      private

      def name = "mwrap"
      def usage = USAGE

      # The command's own flags are not ours, and most runs need no parser at all.
      def parse(arguments)
        return arguments unless arguments.first&.start_with?("-")

        with_parser { |parser| parser.order(arguments.map(&:b)) }
      end

      def define_flags(parser)
        parser.on("-v", "--version", "Show the version") { finish("mwrap #{VERSION}") }
      end

      def epilogue = VARIABLE

      def run(command)
        raise Failure, "no command to run. Try `mwrap ruby app.rb`, or see `mwrap --help`." if command.empty?

        Launcher.new.exec(command)
      end
    end
  end
end
