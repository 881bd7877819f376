# frozen_string_literal: true

require_relative "command"
require_relative "../remote"

module Mwrap
  module Commands
    # mwrap detach PID
    class Detach < Command
      USAGE = <<~TEXT
        Usage: mwrap detach [OPTIONS] PID

        Ends what `mwrap attach` began, in the process and in its workers. It needs no gdb.
      TEXT

      private

      def name = "mwrap detach"
      def usage = USAGE
      def define_flags(parser) = parser.on("--no-workers", "Go on tracking its workers") { @alone = true }

      def run(arguments)
        pid = arguments.join(" ")[/\A[1-9]\d{0,8}\z/]&.to_i or raise Failure, "give one pid: `mwrap detach PID`."
        stopped = (@alone ? [Remote.find(pid)] : Remote.cluster(pid)).filter_map { |remote| detach(remote) }
        return stopped.max.to_i if stopped.any?

        raise Failure, "process #{pid} was started under mwrap, so it is tracked to its end. Restart it without."
      end

      # Returns an exit status, or nil for a process that has the preload.
      def detach(remote)
        return unless remote.status.number("late").positive?

        remote.stop
        $stdout.puts("No longer tracking process #{remote.pid}.")
        0
      rescue Remote::Unreachable => e
        return 0 unless File.exist?("/proc/#{remote.pid}")

        Terminal.say(e.message)
        2
      end
    end
  end
end
