# frozen_string_literal: true

require_relative "../../support/procfs"

module Mwrap
  class Check
    # How long a check may run, and how much it may let the process grow.
    class Limits
      SECONDS = 5
      MAX_TIME_FACTOR = 3
      MEMORY = 512 << 20
      # Iterations after which a clean run is trusted, even against a leak in one call of many thousands.
      ENOUGH_FOR_CLEAN = 200_000
      # Iterations after which continued growth is trusted to be a leak and not a cache.
      ENOUGH_FOR_LEAK = 1_000_000
      # Iterations after which an undecided site is given up on.
      MOST_ITERATIONS = 10_000_000
      # With fewer iterations, warm-up cannot be told from a leak.
      FEWEST = 8

      attr_reader :time, :max_time, :max_memory, :iterations

      def initialize(time: nil, max_time: nil, max_memory: nil, iterations: nil)
        { time: time, max_time: max_time, max_memory: max_memory }.compact.each { |name, value| positive(name, value) }
        @iterations = iterations && enough(iterations)
        @time, @max_time = times(time&.to_f, max_time&.to_f)
        @max_memory = max_memory&.to_i || default_max_memory
      end

      private

      # MEMORY, or a quarter of the room that the process has left if that is less.
      def default_max_memory
        rooms = [Process.getrlimit(:AS).first - Procfs.virtual_size(:self), Procfs.available_memory,
                 Procfs.cgroup_limit&.then { |limit| limit - Procfs.rss(:self) }]
        (rooms.compact.min.to_i / 4).clamp(MEMORY / 64, MEMORY)
      end

      def times(time, max_time)
        given = max_time || time || Float::INFINITY
        return [given, given] if iterations

        usual = time || SECONDS.to_f
        longest = max_time || (usual * MAX_TIME_FACTOR)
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
