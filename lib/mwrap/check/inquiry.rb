# frozen_string_literal: true

module Mwrap
  class Check
    # Decides how long each round is, and when there have been enough.
    class Inquiry
      LEAP = 4
      # Uneven, so that readings do not keep in step with anything that the program does periodically.
      STRIDES = [1.37, 1.49, 1.31, 1.43, 1.53].freeze
      # Lost memory stays lost to the process, so a check asks early whether that is what it sees.
      AMPLE_LOSS = 32 << 20
      RSS_INTERVAL = 0.01

      # `ending` is nil, :decided, :time, :memory or :iterations.
      attr_reader :history, :limits, :rounds, :target, :ending

      def initialize(limits, rounds)
        @limits = limits
        @rounds = rounds
        @history = History.new
        @target = 1
        @threads = Gauge.threads
        @started = @rss_due = Gauge.now
        @readings = @growth = @held = @rss = 0
        @ending = @verdicts = nil
      end

      def verdicts = @verdicts || raise(Error, "the check has not ended")
      def seconds = Gauge.now - @started

      def read
        history.record(rounds.count)
        measure_growth
        limit = limit_reached
        verdicts = judge(scan: limit || ripe? || @growth >= AMPLE_LOSS)
        @ending = limit || (:decided if decided?(verdicts))
        @ending ? @verdicts = confirmed(verdicts) : @target = next_target
      end

      def interrupt? = too_large? || spent >= deadline

      # Garbage counts here, so this only calls for a reading. RSS shows what is mapped, not malloc'ed.
      def too_large?
        return false if @readings.zero?
        return true if Gauge.held - @held >= limits.max_memory
        return false if Gauge.now < @rss_due

        @rss_due = Gauge.now + RSS_INTERVAL
        rss_too_large?
      end

      private

      def count = rounds.count
      def rss_too_large? = Gauge.rss - @rss >= 2 * limits.max_memory
      def ripe? = count >= Limits::ENOUGH || spent >= limits.time

      def judge(scan:) = Verdicts.new(history.trends).tap { |verdicts| verdicts.scan if scan }

      # Another thread may be about to free what seems to be kept, so it gets a last chance.
      def confirmed(verdicts)
        return verdicts unless verdicts.kept? && Reading.rested?(@threads)

        history.record(count)
        judge(scan: true)
      end

      # In a large process readings are slow, and must not take the time that the block needs.
      def spent = [seconds, rounds.seconds + (limits.time / 2)].min

      # What the first call takes is the program's start, and no growth.
      def measure_growth
        if (@readings += 1) == 1
          @held = Gauge.held
          @rss = Gauge.rss
        end
        @growth = Gauge.held - @held
        @deadline = [limits.time, 2 * limits.time].find { |time| time > spent && time < limits.max_time }
      end

      def deadline = @deadline || limits.max_time

      def limit_reached
        return :memory if @growth >= limits.max_memory * 0.9 || rss_too_large?
        return :iterations if count == limits.iterations

        :time if spent >= limits.max_time
      end

      def decided?(verdicts)
        return false if limits.iterations || count < Limits::FEWEST
        return count >= Limits::MOST if verdicts.doubt?

        verdicts.rising? ? outlasted_caches? : ripe? || verdicts.lost?
      end

      def outlasted_caches? = count >= Limits::PLENTY || spent >= limits.time * (count >= Limits::ENOUGH ? 1 : 2)

      # Only the last part of a run is judged, so rounds leap until that part begins.
      def next_target
        leap = [count * LEAP, (horizon / Trend::SPAN).floor].min
        stride = (count * STRIDES.fetch(@readings % STRIDES.size)).floor
        [[leap, stride, count + 1].max, *limits.iterations].min.to_i
      end

      # The soonest that the run may end, at the rates so far.
      def horizon
        by_time = count * limits.time / [rounds.seconds, 1e-9].max
        by_memory = count * (limits.iterations ? limits.max_memory : AMPLE_LOSS).fdiv([@growth, 1].max)
        [(limits.iterations || Limits::ENOUGH).to_f, by_time, by_memory].min.to_f
      end
    end
  end
end
