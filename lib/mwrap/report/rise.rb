# frozen_string_literal: true

module Mwrap
  class Report
    # How fast one row of one process grows over a few snapshots that each followed a GC. It must
    # gain in every third of the time, and keep what it gained. A cache that has filled does not.
    class Rise
      ENOUGH = 4

      attr_reader :bytes_per_hour

      # Times are milliseconds, rising.
      def initialize(times, bytes)
        @times = times
        @bytes_per_hour = judged? && bytes.first != bytes.last ? (rate(bytes) - rate(bytes.map(&:-@))).round : 0
      end

      def judged? = @times.size >= ENOUGH

      private

      # What is slowing down, or rose only in one jump, is held to twice its slowest pace.
      def rate(bytes)
        kept = bytes.each_index.map { |index| bytes.drop(index).min.to_i }
        last = bytes.size - 1
        thirds = Array.new(3) { |third| slope(kept, last * third / 3, last * (third + 1) / 3) }
        thirds.all?(&:positive?) ? [slope(kept, 0, last), 2 * thirds[1], 2 * thirds[2]].min.to_f : 0.0
      end

      def slope(bytes, from, to) = (bytes[to] - bytes[from]) * Trend::HOUR / [@times[to] - @times[from], 1].max
    end
  end
end
