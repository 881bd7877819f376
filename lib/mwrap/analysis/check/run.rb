# frozen_string_literal: true

require_relative "../../support/clock"
require_relative "../../support/procfs"
require_relative "limits"
require_relative "readings"
require_relative "shortcut"
require_relative "supplies"
require_relative "verdicts"

module Mwrap
  class Check
    # One run of a check: decides how long each round is, and when to stop.
    class Run
      LEAP = 4
      # Factors by which rounds lengthen. They are uneven, so that readings do not align with periodic work.
      STRIDES = [1.37, 1.49, 1.31, 1.43, 1.53].freeze
      # Growth at which to scan for lost blocks early, since the process can never get lost memory back.
      EARLY_SCAN_GROWTH = 32 << 20
      RSS_INTERVAL = 0.01
      # How long to wait for a small step to be repeated, as a multiple of the time limit.
      FOR_SECOND_STEP = 1.3

      # `ending` is nil, :decided, :time, :memory, :iterations, or one of Supplies::NAMES.
      attr_reader :readings, :limits, :rounds, :target, :ending

      def initialize(limits, rounds, shortcut)
        @limits = limits
        @rounds = rounds
        @shortcut = shortcut
        @readings = Readings.new
        @supplies = Supplies.new
        @target = 1
        @threads = Procfs.threads(:self)
        @started = @rss_due = Clock.now
        @readings_taken = @growth = @held = @mapped = @rss = 0
        @ending = @verdicts = @unconfirmed = nil
        @reachable = false
        @previous = [0, 0.0, 0]
      end

      def verdicts = @verdicts || raise(Error, "the check has not ended")
      def seconds = Clock.now - @started
      def last_round_start = @shortcut.taken_at || readings.last_round_start

      def read
        after_short_round = @shortcut.short_round_ended?
        LiveMemory.wait_for_threads(@threads) if @unconfirmed || after_short_round
        began = Clock.now
        readings.record(count)
        verdicts = Verdicts.new(readings.curves)
        return finish(@unconfirmed, verdicts) if @unconfirmed
        return finish(:decided, verdicts) if after_short_round && @shortcut.take(verdicts, readings)

        @supplies.measure
        measure_growth
        judge(verdicts, Clock.now - began)
        @previous.replace([count, rounds.seconds, @growth])
      end

      def interrupt? = too_large? || spent >= deadline || @shortcut.interrupt?(seconds)

      # Counts garbage too, so it only ends the round for a reading. The RSS is checked to catch growth by mmap.
      def too_large?
        return false if @readings_taken.zero?
        return true if LiveMemory.held - @held >= limits.max_memory
        return false if Clock.now < @rss_due

        @rss_due = Clock.now + RSS_INTERVAL
        rss_too_large?
      end

      private

      def count = rounds.count
      def rss_too_large? = Procfs.rss(:self) - @rss >= limits.max_memory * (@mapped > limits.max_memory / 8 ? 1 : 2)
      def long_enough? = count >= Limits::ENOUGH_FOR_CLEAN || spent >= limits.time

      def judge(verdicts, reading_seconds)
        limit = limit_reached
        scan(verdicts) if scan_due?(verdicts, limit)
        ending = limit || (:decided if decided?(verdicts))
        return confirm(ending, verdicts) if ending

        short_round_end = @shortcut.plan(verdicts, seconds, reading_seconds)
        @deadline = nil if short_round_end
        @target = short_round_end || next_target(verdicts)
      end

      # Another thread or another full GC may free what seems to be retained, so the run waits and reads once more.
      def confirm(ending, verdicts)
        return finish(ending, verdicts) unless verdicts.kept?

        @unconfirmed = ending
        @target = count
      end

      def finish(ending, verdicts)
        @ending = ending
        @verdicts = verdicts.tap(&:scan)
      end

      # Once a leak is known to be reachable, as objects always are, the run must outlast caches whatever a scan
      # would find. So the next scan waits for the last reading.
      def scan_due?(verdicts, limit)
        return false if verdicts.objects_rising? || (@reachable && verdicts.rising?)

        !limit.nil? || long_enough? || @growth >= EARLY_SCAN_GROWTH
      end

      def scan(verdicts)
        verdicts.scan
        @reachable = verdicts.rising? && !verdicts.lost?
      end

      # Seconds used. Readings are slow in a large process, so they count for at most half of the time limit.
      def spent = [seconds, rounds.seconds + (limits.time / 2)].min

      # Growth is measured from the first reading, because the first call includes the program's start-up.
      def measure_growth
        if (@readings_taken += 1) == 1
          @held = LiveMemory.held
          @rss = Procfs.rss(:self)
          @supplies.restart
        end
        @mapped = [readings.gain(SiteKeys.key(SiteKeys::PART, :sites_mapped)), 0].max
        @growth = LiveMemory.held - @held + @mapped
        @deadline = [limits.time, 2 * limits.time].find { |time| time > spent && time < limits.max_time }
      end

      def deadline = @deadline || limits.max_time

      def limit_reached
        return :memory if @growth >= limits.max_memory * 0.9 || rss_too_large?
        return :iterations if count == limits.iterations
        return :time if spent >= limits.max_time

        @supplies.scarce
      end

      def decided?(verdicts)
        return false if limits.iterations || count < Limits::FEWEST || @shortcut.too_recent?
        return waited_enough?(verdicts) if verdicts.undecided?

        verdicts.rising? ? outlasted_caches? : long_enough? || verdicts.lost?
      end

      # In a large application, some table has nearly always just made a step, so waiting for all to settle is futile.
      def waited_enough?(verdicts)
        return true if count >= Limits::MOST_ITERATIONS

        long_enough? && seconds >= limits.time * FOR_SECOND_STEP && verdicts.single_steps?
      end

      def outlasted_caches?
        count >= Limits::ENOUGH_FOR_LEAK || spent >= limits.time * (count >= Limits::ENOUGH_FOR_CLEAN ? 1 : 2)
      end

      # The start of a run is not judged, so rounds lengthen by LEAP until the judged part begins.
      def next_target(verdicts)
        leap = [count * LEAP, (earliest_end(verdicts) / Curve::SPAN).floor].min
        stride = (count * STRIDES.fetch(@readings_taken % STRIDES.size)).floor
        [[leap, stride, count + 1].max, end_of_supplies, *limits.iterations].min.to_i
      end

      # The round is long enough to show whether a pool has filled.
      def end_of_supplies = [count_after(@supplies.rounds_left), count + (count / 16) + 1.0].max

      def count_after(rounds_like_the_last) = count + (rounds_like_the_last * (count - @previous.first))

      # The lowest iteration count at which the run could end. It goes by the last round alone, because the first calls
      # of an application load its code.
      def earliest_end(verdicts)
        _, earlier_seconds, earlier_growth = @previous
        left = rounds_left(rounds.seconds - earlier_seconds, @growth - earlier_growth, verdicts.objects_rising?)
        [(limits.iterations || Limits::ENOUGH_FOR_CLEAN).to_f, count_after(left)].min.to_f
      end

      # A run with a reachable leak is not ended by an early scan, and takes longer.
      def rounds_left(seconds_each, growth_each, reachable)
        room = (limits.iterations || reachable ? limits.max_memory : EARLY_SCAN_GROWTH) - @growth
        time = reachable ? [2 * limits.time, limits.max_time].min : limits.time
        [(time - spent) / [seconds_each, 1e-9].max, room.fdiv([growth_each, 1].max), @supplies.rounds_left].min.to_f
      end
    end
  end
end
