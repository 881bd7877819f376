# frozen_string_literal: true

require_relative "../../analysis/report/report"
require_relative "../../processes/cluster"
require_relative "request"

module Mwrap
  module Web
    # The processes that MwrapRack shows: this one, and the listening ones in its master's cluster.
    class ClusterScope
      def initialize(siblings:)
        @siblings = siblings
      end

      def processes = (others + [local].compact).sort_by(&:pid)
      def local = (LocalProcess.new if Mwrap.tracking?)
      def may_be_empty? = false
      def absence = "Tracking is off in process #{Process.pid}. #{problem}"

      private

      def problem
        Native.status[:problem] || "Start the server with `mwrap`, as in `mwrap puma`, or call Mwrap.start."
      end

      def others = @siblings ? Cluster.around(Process.pid).listening.reject { |remote| remote.pid == Process.pid } : []
    end

    # The processes that `mwrap serve` shows: all that listen, or else the clusters of some pids.
    class MachineScope
      def initialize(roots)
        @roots = roots
      end

      def processes
        found = @roots.empty? ? Remote.all : @roots.flat_map { |pid| Cluster.new(pid).listening }
        found.uniq(&:pid).reject { |remote| remote.pid == Process.pid }.sort_by(&:pid)
      end

      def local = nil
      def may_be_empty? = true
      def absence = Remote::NONE
    end

    # Takes the snapshots for one request. A process that does not answer is left out, with a note.
    class Survey
      attr_reader :scope, :silent

      def initialize(scope, pid)
        @scope = scope
        @pid = pid
        @notes = []
        @silent = []
        @uncollected = []
      end

      def processes = @processes ||= chosen
      def empty? = !local? && processes.empty?
      def notes = @notes.uniq
      def note(text) = @notes << text
      def collected?(snapshot) = !@uncollected.include?(snapshot.pid)

      # Whether the 2.x routes, which show one process, should show this one.
      def local? = !@scope.local.nil? && [nil, Process.pid].include?(@pid)

      # Leaves out the other processes if a 2.x route is about this one.
      def narrow_to_local = (@processes = [@scope.local].compact if local?)

      # Yields one snapshot at a time, so that a worker never holds all its siblings' snapshots at once.
      def map(gc: false)
        processes.filter_map do |process|
          snapshot = take(process, gc)
          yield snapshot if snapshot
        end
      end

      # Adds the warnings for pages that read this process's ledger directly, with no snapshot.
      def note_own_limits
        stats = Mwrap.stats
        note("Figures are estimates, and only sampled blocks are listed.") if stats[:sample_bytes].positive?
        note("Some blocks were dropped: live figures are too low.") if stats[:dropped_blocks].positive?
      end

      def require_an_answer
        raise Refusal.new(503, empty? ? @scope.absence : notes.join(" ")) if @silent.size == processes.size
      end

      private

      def chosen
        all = @scope.processes
        return all unless @pid

        all.select { |process| process.pid == @pid }.tap do |found|
          raise Refusal.new(404, "Process #{@pid} has ended, or is not one of those shown here.") if found.empty?
        end
      end

      def take(process, gc)
        pid = process.pid
        # Asking a stopped process would block until the scrape timed out, and so hide all the others.
        raise Remote::Unreachable, "process #{pid} is stopped." if Procfs.stopped?(pid)

        snapshot = process.snapshot(gc: gc) { |warning| busy(pid, warning) }
        @notes.concat(Report::Notes.new(Report.of(snapshot)).to_a)
        snapshot
      rescue Error => e
        @silent << process.pid
        note("Left out: #{e.message}")
        nil
      end

      def busy(pid, warning)
        @uncollected << pid
        note("The #{warning}")
      end
    end
  end
end
