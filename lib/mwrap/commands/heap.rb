# frozen_string_literal: true

require_relative "command"

module Mwrap
  module Commands
    # mwrap heap SUBCOMMAND
    class Heap < Command
      USAGE = <<~TEXT
        Usage: mwrap heap SUBCOMMAND [OPTIONS]

        Ruby objects: what is piling up, and who keeps it alive. A DUMP is any file of
        ObjectSpace.dump_all, gzipped or not, or - for standard input.

          dump PID -o FILE        Take a dump of a running process
          trace PID on|off        Have its new objects carry their line and generation
          histo DUMP              Count and bytes, by class
          top DUMP                What keeps most alive, with its path from a root
          why DUMP CLASS|ADDRESS  Paths from roots, and direct referrers
          diff OLD NEW [NEWER]    What grew; with three, what was born and stayed
      TEXT
      SUBCOMMANDS = %w[dump trace histo top why diff].freeze

      def call(arguments)
        subcommand = arguments.first.to_s
        return super unless SUBCOMMANDS.include?(subcommand)

        require_relative "heap/#{subcommand}"
        Commands.const_get("Heap#{subcommand.capitalize}", false).new.call(arguments.drop(1))
      end

      private

      def name = "mwrap heap"
      def usage = USAGE
      def define_flags(_parser) = nil

      def run(arguments)
        given = arguments.empty? ? "needs" : "has no subcommand #{arguments.first}. It takes"
        raise Failure, "heap #{given} one of #{SUBCOMMANDS.join(", ")}. See `#{name} --help`."
      end
    end
  end
end
