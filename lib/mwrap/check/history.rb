# frozen_string_literal: true

module Mwrap
  class Check
    # Every reading so far. It is a fixed number of objects that hold only Integers, so that the
    # check itself never shows among the retained objects.
    class History
      def initialize
        @columns = {}
        @iterations = []
        @starts = [0]
        @cells = []
      end

      def iterations = @iterations.last || 0

      def record(iterations)
        start = @starts.fetch(-1)
        Reading.take do |key, amount, blocks|
          at = start + (@columns[key] ||= @columns.size * 2)
          @cells[at] = @cells[at].to_i + amount
          @cells[at + 1] = @cells[at + 1].to_i + blocks
        end
        @iterations << iterations
        @starts << @cells.size
      end

      # Of the keys that have more now than early in the span that is judged.
      def trends
        readings = span
        grown = @columns.select do |_, column|
          now = cell(readings.fetch(-1), column)
          readings.any? { |reading| cell(reading, column) < now }
        end
        grown.transform_values { |column| Trend.new(readings.map { |reading| point(reading, column) }) }
      end

      private

      # A round that a limit cut short is joined to the one before, since little can happen in it.
      def span
        first = @iterations.rindex { |count| count <= iterations / Trend::SPAN } || 0
        last = @iterations.size - 1
        (first...last).select { |reading| @iterations.fetch(reading) * Trend::SHORTEST_ROUND <= iterations } << last
      end

      def point(reading, column)
        Trend::Point.new(@iterations.fetch(reading), cell(reading, column), cell(reading, column + 1))
      end

      def cell(reading, column)
        at = @starts.fetch(reading) + column
        at < @starts.fetch(reading + 1) ? @cells[at].to_i : 0
      end
    end
  end
end
