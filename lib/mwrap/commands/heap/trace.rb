# frozen_string_literal: true

require_relative "../asking"
require_relative "../command"
require_relative "../../remote"

module Mwrap
  module Commands
    # mwrap heap trace PID on|off
    class HeapTrace < Command
      include Asking

      USAGE = <<~TEXT
        Usage: mwrap heap trace PID on|off

        Switches Ruby's own allocation tracing. While it is on, new objects carry their line and
        generation into heap dumps, and allocating is several times slower. Take the dump before
        you switch it off: Ruby then forgets the lines.
      TEXT

      private

      def name = "mwrap heap trace"
      def usage = USAGE
      def define_flags(_parser) = nil

      def run(words)
        unless words.size == 2 && %w[on off].include?(words.fetch(1))
          raise Failure, "heap trace takes a pid, and then on or off. See `#{name} --help`."
        end

        pid = pid_from(words.fetch(0))
        Remote::Connection.new(pid, Remote::Sockets.new.paths(pid)).ask("heap trace #{words.fetch(1)}")
        $stdout.puts("Tracing of objects is #{words.fetch(1)} in process #{pid}.")
        0
      end
    end
  end
end
