# frozen_string_literal: true

require_relative "command"
require_relative "tracking"
require_relative "../attachment"

module Mwrap
  module Commands
    # mwrap attach PID
    class Attach < Command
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

      def name = "mwrap attach"
      def usage = USAGE

      def define_flags(parser)
        define_tracking_flags(parser, %w[stack bt sample out every keep])
        parser.on("--no-workers", "Leave the workers that exist now alone") { @alone = true }
        number(parser, "--timeout SECONDS", "Wait this long for each process (default #{TIMEOUT})") { @timeout = _1 }
      end

      def run(arguments)
        pid = arguments.join(" ")[/\A[1-9]\d{0,8}\z/]&.to_i or raise Failure, "give one pid: `mwrap attach PID`."
        check_flags
        conclude(pid, [attach(pid), *attach_workers(pid)])
      rescue Interrupt
        raise Failure.new("interrupted. The process runs on; `mwrap ps` shows whether it is tracked.", status: 130)
      end

      def conclude(pid, outcomes)
        return 2 if outcomes.include?(:failed)
        raise Failure, "process #{pid} is tracked already. See `mwrap report #{pid}`." if outcomes.none?(:attached)

        $stdout.puts("Older blocks are unknown. Look with `mwrap report #{pid}`, and end with `mwrap detach #{pid}`.")
        0
      end

      def check_flags
        needy = (tracking_options.keys & %w[every keep]).first
        raise Failure, "--#{needy} needs --out DIR as well." if needy && !tracking_options.key?("out")
        raise Failure, "--timeout needs at least 1 second." if @timeout&.zero?
      end

      def attach(pid)
        return :tracked if Remote.new(pid, Remote::Sockets.new).reachable?

        Attachment.new(pid, tracking_options, timeout: @timeout || TIMEOUT).call
        $stdout.puts("Tracking process #{pid}.")
        :attached
      end

      def attach_workers(pid) = @alone ? [] : Attachment::Target.new(pid).workers.map { |worker| attach_worker(worker) }

      def attach_worker(pid)
        attach(pid)
      rescue Error => e
        return :ended if Attachment::Target.new(pid).ended?

        Terminal.say(e.message)
        :failed
      end
    end
  end
end
