# frozen_string_literal: true

module Mwrap
  class Check
    # How long a check may run, and how much it may let the process grow.
    class Limits
      SECONDS = 5
      PATIENCE = 3
      MEMORY = 512 << 20
      # Enough to trust that nothing leaks, even in one call of many thousands.
      ENOUGH = 200_000
      # Enough to trust that what still grows is no cache.
      PLENTY = 1_000_000
      # A doubt that lasts this long will not go away.
      MOST = 10_000_000
      # Fewer cannot tell warm-up from a leak.
      FEWEST = 8

      attr_reader :time, :max_time, :max_memory, :iterations

      def initialize(time: nil, max_time: nil, max_memory: nil, iterations: nil)
        { time: time, max_time: max_time, max_memory: max_memory }.compact.each { |name, value| positive(name, value) }
        @iterations = iterations && enough(iterations)
        @time, @max_time = times(time&.to_f, max_time&.to_f)
        @max_memory = max_memory&.to_i || Gauge.affordable(MEMORY)
      end

      private

      def times(time, max_time)
        given = max_time || time || Float::INFINITY
        return [given, given] if iterations

        usual = time || SECONDS.to_f
        longest = max_time || (usual * PATIENCE)
        [usual.clamp(0.0, longest), longest]
      end

      def enough(iterations)
        return iterations if iterations.is_a?(Integer) && iterations >= FEWEST

        raise ArgumentError, "iterations must be a whole number from #{FEWEST}, not #{iterations.inspect}"
      end

      def positive(name, value)
        return if value.is_a?(Numeric) && value.real? && value.positive? && value.finite?

        raise ArgumentError, "#{name} must be a positive number, not #{value.inspect}"
      end
    end
  end
end
