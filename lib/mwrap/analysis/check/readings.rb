# frozen_string_literal: true

require_relative "curve"
require_relative "live_memory"

module Mwrap
  class Check
    # Every reading so far. It uses a fixed number of objects that hold only Integers, so that the check itself never
    # appears to retain objects.
    class Readings
      def initialize
        @columns = {}
        @iterations = []
        @starts = [0]
        @cells = []
        @baseline = Baseline.new
      end

      def iterations = @iterations.last || 0

      # The iterations at which the last round that is judged began.
      def last_round_start = span[-2]&.then { |reading| @iterations.fetch(reading) } || 0

      # How much one key has gained since the first reading.
      def gain(key) = @columns[key]&.then { |column| cell(@iterations.size - 1, column) - cell(0, column) } || 0

      # A Curve of the last two readings of one key, however close they are.
      def last_round(key) = Curve.new([2, 1].map { |back| point(@iterations.size - back, @columns.fetch(key)) })

      def record(iterations)
        start = @starts.fetch(-1)
        LiveMemory.take(@baseline) do |key, amount, blocks|
          at = start + (@columns[key] ||= @columns.size * 2)
          @cells[at] = @cells[at].to_i + amount
          @cells[at + 1] = @cells[at + 1].to_i + blocks
        end
        @iterations << iterations
        @starts << @cells.size
      end

      # A Curve for each key whose amount is higher now than at some reading in the judged span.
      def curves
        judged = span
        grown = @columns.select do |_, column|
          now = cell(judged.fetch(-1), column)
          judged.any? { |reading| cell(reading, column) < now }
        end
        grown.transform_values { |column| Curve.new(judged.map { |reading| point(reading, column) }) }
      end

      private

      # The indexes of the readings to judge. A round that a limit cut short is merged with the one before.
      def span
        first = @iterations.rindex { |count| count <= iterations / Curve::SPAN } || 0
        last = @iterations.size - 1
        (first...last).select { |reading| @iterations.fetch(reading) * Curve::SHORTEST_ROUND <= iterations } << last
      end

      def point(reading, column)
        Curve::Point.new(@iterations.fetch(reading), cell(reading, column), cell(reading, column + 1))
      end

      def cell(reading, column)
        at = @starts.fetch(reading) + column
        at < @starts.fetch(reading + 1) ? @cells[at].to_i : 0
      end
    end

    # What each site held at the first reading. Later ones are relative to that, so they skip the many sites of a large
    # application that never change.
    class Baseline
      def initialize
        # By the sites' numbers in the ledger, which are the same in every snapshot.
        @bytes = []
        @blocks = []
        @taken = false
      end

      # Yields each site that differs, with the bytes and blocks that it has gained. Mappings have no number in the
      # ledger, so they count from zero. Objects are counted exactly, by the census.
      def changes(snapshot)
        contents = snapshot.contents
        bytes, blocks, = contents.live(0)
        snapshot.ledger_numbers(1..contents.block_sites).each.with_index(1) do |number, site|
          keep(number, bytes[site], blocks[site]) unless @taken
          gained_bytes = bytes[site] - @bytes[number].to_i
          gained_blocks = blocks[site] - @blocks[number].to_i
          yield site, gained_bytes, gained_blocks if gained_bytes != 0 || gained_blocks != 0
        end
        contents.mapped_sites.each { |site| yield site, bytes[site], 0 }
        @taken = true
      end

      private

      def keep(number, bytes, blocks)
        @bytes[number] = bytes
        @blocks[number] = blocks
      end
    end
  end
end
