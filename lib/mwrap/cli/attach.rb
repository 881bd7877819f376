# frozen_string_literal: true

require_relative "../processes/attach/attachment"
require_relative "asking"
require_relative "command"
require_relative "tracking"

module Mwrap
  module CLI
    class AttachCommand < Command
      include Asking
      include Tracking

      TIMEOUT = 20
      USAGE = <<~TEXT
        Usage: mwrap attach [OPTIONS] PID

        Starts tracking in a Ruby that is already running, and in the workers that it has forked.
        It needs gdb, and permission to trace the process. Older blocks stay unknown.

          mwrap attach --sample 512k 1234
          mwrap report 1234
          mwrap detach 1234
      TEXT

      private

      def timeout = @timeout || TIMEOUT.to_f

      def define_flags(parser)
        define_tracking_flags(parser, %w[stack bt sample objects alarm out every keep out_limit])
        parser.on("--no-workers", "Leave the workers that exist now alone") { @alone = true }
        parser.on("--timeout SECONDS", "Wait this long for each process (default #{TIMEOUT})") do |text|
          @timeout = Quantity.seconds(text) || raise(OptionParser::InvalidArgument, text)
        end
      end

      def run(arguments)
        pid = one_pid(arguments)
        check_flags
        conclude(pid, [attach(pid), *attach_workers(pid)])
      rescue Interrupt
        Terminal.say("interrupted. The process runs on; `mwrap ps` shows whether it is tracked.")
        raise
      end

      def conclude(pid, outcomes)
        return 2 if outcomes.include?(:failed)
        raise Failure, "process #{pid} is tracked already. See `mwrap report #{pid}`." if outcomes.none?(:attached)

        $stdout.puts("Older blocks are unknown. Look with `mwrap report #{pid}`, and end with `mwrap detach #{pid}`.")
        0
      end

      def check_flags
        Options.check_without_out(tracking_options.keys) unless tracking_options["out"]
        raise Failure, "--timeout needs at least 1 second." if timeout < 1
      end

      def attach(pid)
        return :tracked if Remote.new(pid).reachable?

        Attachment.new(pid, tracking_options, timeout: timeout).call
        $stdout.puts("Tracking process #{pid}.")
        :attached
      end

      def attach_workers(pid) = Cluster.new(pid, alone: @alone).forks.map { |worker| attach_worker(worker) }

      def attach_worker(pid)
        attach(pid)
      rescue StandardError => e
        return :ended if Procfs.ending?(pid) || !Procfs.fork?(pid)
        raise unless e.is_a?(Error)

        Terminal.say(e.message)
        :failed
      end
    end
  end
end
