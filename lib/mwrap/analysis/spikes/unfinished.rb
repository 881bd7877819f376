# frozen_string_literal: true

require_relative "../../support/units"

module Mwrap
  class Spikes
    # A process that left no snapshot at exit, and what it was running at the last news of it.
    class Unfinished
      RUNS_NAMED = 3
      PROCESSES_NAMED = 3
      GONE = "ended without an exit snapshot, as when it is killed or calls `exit!`"
      FILES_TIME = "That time is the core file's, so after a copy that did not keep it, running work seems too long."
      UNKNOWN = "has no exit snapshot: it was killed, or is still running"
      LATER = "Memory may have risen further after a process's last snapshot."

      # Cores and those that were running some work are all named, and of the others only the largest.
      def self.notes(all)
        named = all & (all.select(&:telling?) + all.max_by(PROCESSES_NAMED, &:rss))
        rest = all.size - named.size
        [*named.map(&:note), ("Smaller processes with no exit snapshot: #{Units.count(rest)}." if rest.positive?),
         (LATER unless all.all?(&:core?))].compact
      end

      # `gone` is false if it was on another host, and so may still be running.
      def initialize(snapshot, gone:)
        @snapshot = snapshot
        @gone = gone || !snapshot.core&.signal.nil?
      end

      def rss = @snapshot.rss
      def core? = !@snapshot.core.nil?
      def telling? = core? || running.any?
      def running = @running ||= Spikes.new([@snapshot]).rows.select(&:running?)

      def note
        "Process #{@snapshot.pid} (#{@snapshot.title[0, 60]}) #{fate}. At #{@snapshot.time.strftime("%F %T")} its " \
          "RSS was #{"~" if @snapshot.core}#{Units.bytes(@snapshot.rss)}, and it was running #{work}.#{clock}"
      end

      def to_h
        { pid: @snapshot.pid, title: @snapshot.title, time: @snapshot.facts.number("time"), rss: @snapshot.rss,
          gone: @gone, running: running.map(&:to_h) }
      end

      private

      def clock = (" #{FILES_TIME}" if @snapshot.core && running.any?)

      def fate
        core = @snapshot.core or return @gone ? GONE : UNKNOWN
        core.signal&.then { |name| "died of #{name}" } || "had its core taken"
      end

      def work
        named = running.first(RUNS_NAMED).map do |row|
          "#{row.tag} (for #{format("%.1f", row.run.seconds)} s, with ~#{Units.bytes(row.peak_bytes)}" \
            "#{" at #{row.location}" if row.location})"
        end
        named << "#{running.size - RUNS_NAMED} more" if running.size > RUNS_NAMED
        named.empty? ? "no tagged request or job" : named.join(", ")
      end
    end
  end
end
