# frozen_string_literal: true

module Mwrap
  module Web
    # The scope of MwrapRack: this process, the master that forked it, and all that listen below that.
    # A parent that merely started it, such as a shell or systemd, has children that are none of its business.
    class Family
      # PF_FORKNOEXEC, among the flags in /proc/PID/stat.
      FORKED = 0x40

      # The fields that follow the command's name: state, parent and so on.
      def self.stat(pid)
        File.binread("/proc/#{pid}/stat").rpartition(")").last.split
      rescue SystemCallError
        []
      end

      def initialize(siblings:)
        @siblings = siblings
      end

      def processes = (others + [here].compact).sort_by(&:pid)
      def here = (Here.new if Mwrap.tracking?)
      def may_be_empty? = false
      def absence = "Tracking is off in process #{Process.pid}. #{problem}"

      private

      def problem
        Native.status[:problem] || "Start the server with `mwrap`, as in `mwrap puma`, or call Mwrap.start."
      end

      def others
        @siblings ? Remote.cluster(master(Process.pid)).reject { |remote| remote.pid == Process.pid } : []
      rescue Remote::Unreachable
        []
      end

      def master(pid)
        stat = Family.stat(pid)
        parent = stat[1].to_i
        stat[6].to_i.anybits?(FORKED) && same_program?(pid, parent) ? master(parent) : pid
      end

      # A daemon is a fork too, but init has adopted it.
      def same_program?(pid, other)
        File.identical?("/proc/#{pid}/exe", "/proc/#{other}/exe") ||
          File.binread("/proc/#{pid}/comm") == File.binread("/proc/#{other}/comm")
      rescue SystemCallError
        false
      end
    end
  end
end
