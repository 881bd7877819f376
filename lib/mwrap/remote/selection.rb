# frozen_string_literal: true

module Mwrap
  class Remote
    # The processes that some pids stand for: each with its cluster, unless it is wanted alone.
    class Selection
      # The block is told of each process that is left out.
      def initialize(pids, alone: false, &on_skip)
        @pids = pids
        @alone = alone
        @on_skip = on_skip
      end

      # Found anew each time, because workers come and go.
      def remotes
        @pids.flat_map { |pid| @alone ? [Remote.new(pid, Sockets.new).tap(&:knock)] : Remote.cluster(pid) }.uniq(&:pid)
      end

      # One after another, so that no two workers pause at once. It fails only if none answers.
      def ask
        # @type var failures: Array[Unreachable]
        failures = []
        answers = remotes.filter_map do |remote|
          yield remote
        rescue Unreachable => e
          failures << e
          nil
        end
        raise failures.fetch(0) if answers.empty? && failures.any?

        failures.each { |failure| @on_skip.call("left out: #{failure.message}") }
        answers
      end
    end
  end
end
