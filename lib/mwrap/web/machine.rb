# frozen_string_literal: true

module Mwrap
  module Web
    # The scope of `mwrap serve`: every listening process, or else those at and below some pids.
    class Machine
      def initialize(roots)
        @roots = roots
      end

      def processes
        found = @roots.empty? ? Remote.all : @roots.flat_map { |pid| cluster(pid) }
        found.uniq(&:pid).reject { |remote| remote.pid == Process.pid }.sort_by(&:pid)
      end

      def here = nil
      def may_be_empty? = true
      def absence = "No process is listening. Start one with `mwrap COMMAND`, or use `mwrap attach PID`."

      private

      def cluster(pid)
        Remote.cluster(pid)
      rescue Remote::Unreachable
        []
      end
    end
  end
end
