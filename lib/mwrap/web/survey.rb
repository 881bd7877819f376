# frozen_string_literal: true

module Mwrap
  module Web
    # One request's look at the processes. One that does not answer is left out, and said to be.
    class Survey
      STOPPED = %w[T t].freeze

      attr_reader :scope, :silent

      def initialize(scope, pid)
        @scope = scope
        @pid = pid
        @notes = []
        @silent = []
        @uncollected = []
      end

      def processes = @processes ||= chosen
      def empty? = !here? && processes.empty?
      def notes = @notes.uniq
      def note(text) = @notes << text
      def collected?(snapshot) = !@uncollected.include?(snapshot.pid)

      # Whether the 2.x routes, which are about one process, are about this one.
      def here? = !@scope.here.nil? && [nil, Process.pid].include?(@pid)

      # One at a time, so that a worker need not hold all its siblings' snapshots at once.
      def map(gc: false)
        processes.filter_map do |process|
          snapshot = take(process, gc)
          yield snapshot if snapshot
        end
      end

      # For pages that read this process with no snapshot.
      def note_own_limits
        stats = Mwrap.stats
        note("Figures are estimates, and only sampled blocks are listed.") if stats[:sample_bytes].positive?
        note("Some blocks were dropped: live figures are too low.") if stats[:dropped_blocks].positive?
      end

      def demand_an_answer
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
        # It would keep a scrape waiting until that timed out, and so hide all the others.
        raise Remote::Unreachable, "process #{pid} is stopped." if STOPPED.include?(Family.stat(pid).first)

        snapshot = process.snapshot(gc: gc) { |warning| busy(pid, warning) }
        @notes.concat(snapshot.report.then { |report| Report::Notes.new(report).to_a })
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
