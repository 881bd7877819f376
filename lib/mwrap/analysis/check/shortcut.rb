# frozen_string_literal: true

require_relative "readings"

module Mwrap
  class Check
    # Aims to end the check of a plain leak within twice its time, even if readings are slow or other sites are
    # unclear, as some nearly always are in a large application. One short round must show that the leak has not
    # slowed. If it has, the run goes on by the usual rules.
    class Shortcut
      # The calls to wait for in any case, so that a cache of this many entries is full.
      FEWEST_CALLS = 5000
      # The short round has this many times fewer iterations than the run.
      SHORTER = 32
      # Naming the lines and the holders of a leak takes about as long as this many readings.
      READINGS_TO_CONCLUDE = 20

      # The iterations at which the short round began, if the run ended with it.
      attr_reader :taken_at

      def initialize(limits, allow_list)
        @limits = limits
        # A leak that is allowed must not cut short the search for others.
        @possible = allow_list.empty? && limits.iterations.nil?
        @due = Float::INFINITY
        @start = @taken_at = nil
        @overdue = false
      end

      # Whether to end the round, for a reading that the short round can follow.
      def interrupt?(count, seconds) = !@overdue && due?(count, seconds)

      # Takes note of a reading. If the short round is next, returns the count at which it ends.
      def plan(verdicts, count, seconds, reading_seconds)
        return if @start || !@possible

        was_due = due?(count, seconds)
        @due = due_at(verdicts, reading_seconds)
        @overdue ||= was_due || due?(count, seconds)
        @start = count if @overdue && verdicts.plain_leak?
        target
      end

      def short_round_ended?(count) = count == target

      # Ends the run if each key that gains blocks or objects has kept its pace in the short round.
      def take(verdicts, readings)
        kept = verdicts.accumulating.all? { |key| verdicts.curve(key).keeps_pace?(readings.last_round(key)) }
        @taken_at = @start if kept && verdicts.plain_leak?
      end

      private

      def target = @start&.then { |count| count + (count / SHORTER) }
      def due?(count, seconds) = count >= FEWEST_CALLS && seconds >= @due

      # However slow the readings are, the run lasts as long as a clean one.
      def due_at(verdicts, reading_seconds)
        return Float::INFINITY if verdicts.accumulating.empty?

        [(2 * @limits.time) - (reading_seconds * READINGS_TO_CONCLUDE), @limits.time].max
      end
    end
  end
end
