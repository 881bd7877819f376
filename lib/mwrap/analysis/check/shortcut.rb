# frozen_string_literal: true

require_relative "readings"

module Mwrap
  class Check
    # Aims to end the check of a plain leak within twice its time, even if readings are slow or other sites are
    # unclear, as some nearly always are in a large application. One short round must show that the leak has not
    # slowed. If it has, the run goes on by the usual rules.
    class Shortcut
      # With fewer calls, the short round would be a large part of the run.
      FEWEST_CALLS = 64
      # Many caches have 1,000 or 1,024 entries.
      CALLS_FOR_COMMON_CACHES = 1100
      # The short round has this many times fewer iterations than the run, but enough to show a pace.
      SHORTER = 32
      SHORTEST = 8
      # The last rounds take about this share of the time, and naming the lines and holders this many readings.
      SHARE_TO_CONCLUDE = 0.1
      READINGS_TO_CONCLUDE = 12

      # The iterations at which the short round began, if the run ended with it.
      attr_reader :taken_at

      def initialize(limits, rounds, allow_list)
        @limits = limits
        @rounds = rounds
        # A leak that is allowed must not cut short the search for others.
        @possible = allow_list.empty? && limits.iterations.nil?
        @due = Float::INFINITY
        @start = @taken_at = nil
        @overdue = false
      end

      # Whether to end the round, for a reading that the short round can follow.
      def interrupt?(seconds) = !@overdue && due?(seconds)

      # Takes note of a reading. If the short round is next, returns the count at which it ends.
      def plan(verdicts, seconds, reading_seconds)
        return if @start || !@possible

        was_due = due?(seconds)
        @due = due_at(verdicts, reading_seconds)
        @overdue ||= was_due || due?(seconds)
        @start = count if @overdue && verdicts.plain_leak?
        target
      end

      def short_round_ended? = count == target

      # Whether the short round, which may have shown that a cache is full, is too recent for the usual rules to see.
      def too_recent? = count < @start.to_i * Curve::SHORTEST_ROUND

      # Ends the run if each key that gains blocks or objects has kept its pace in the short round.
      def take(verdicts, readings)
        kept = verdicts.accumulating.all? { |key| verdicts.curve(key).keeps_pace?(readings.last_round(key)) }
        @taken_at = @start if kept && verdicts.plain_leak?
      end

      private

      def count = @rounds.count
      def target = @start&.then { |start| start + [start / SHORTER, SHORTEST].max }

      # However slow the readings are, the calls get half of the time. The first loads code, so it is left out.
      def due?(seconds)
        calling = @rounds.seconds - @rounds.first_call_seconds
        return false if seconds < @due || count < FEWEST_CALLS || calling < @limits.time / 2

        # Naming a leak may run over the time, if that lets common caches fill.
        missing = CALLS_FOR_COMMON_CACHES - count
        missing <= 0 || seconds + (missing * calling / count) >= 2 * @limits.time
      end

      def due_at(verdicts, reading_seconds)
        return Float::INFINITY if verdicts.accumulating.empty?

        [(2 * @limits.time * (1 - SHARE_TO_CONCLUDE)) - (reading_seconds * READINGS_TO_CONCLUDE), @limits.time].max
      end
    end
  end
end
