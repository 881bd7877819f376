# frozen_string_literal: true

require_relative "asking"
require_relative "command"

module Mwrap
  module CLI
    class DetachCommand < Command
      include Asking

      USAGE = <<~TEXT
        Usage: mwrap detach [OPTIONS] PID

        Ends what `mwrap attach` began, in the process and in its workers. It needs no gdb.
      TEXT

      private

      def define_flags(parser) = parser.on("--no-workers", "Go on tracking its workers") { @alone = true }

      def run(arguments)
        pid = one_pid(arguments)
        stopped = (@alone ? [Remote.find(pid)] : Cluster.new(pid).remotes).filter_map { |remote| detach(remote) }
        return stopped.max.to_i if stopped.any?

        raise Failure, "process #{pid} was started under mwrap, so it is tracked to its end. Restart it without."
      end

      # Returns an exit status, or nil for a process that was started with the preload and so cannot stop.
      def detach(remote)
        return unless remote.status.number("late").positive?

        remote.stop
        $stdout.puts("No longer tracking process #{remote.pid}.")
        0
      rescue Remote::Unreachable => e
        return 0 if Procfs.ending?(remote.pid)

        Terminal.say(e.message)
        2
      end
    end
  end
end
