# frozen_string_literal: true

require_relative "histogram"

module Mwrap
  module Heap
    # What grew and shrank between two dumps. It compares counts, and so needs no object's identity.
    class Change < View
      # `dumps` opens a dump by its path, and yields it. Only one is in memory at a time.
      def initialize(paths, dumps, by:, sort:, limit:)
        sides = paths.map { |path| dumps.call(path) { |dump| [Histogram.tally(dump, by), dump.notes] } }
        old, new = sides.map(&:first)
        rows = (new.keys | old.keys).filter_map { |key| row(key, old[key], new[key]) }
        super(Histogram.in_order(rows, by, sort), sides.flat_map(&:last), limit)
        @by = by
      end

      private

      def row(key, old, new)
        return if old == new

        key.merge(count: new.first - old.first, bytes: new.last - old.last, old_count: old.first, new_count: new.first)
      end

      def heading
        "#{count(rows.sum { _1[:count] }, signed: true)} objects, #{size(rows.sum { _1[:bytes] }, signed: true)}"
      end

      def hints = ["A third, later dump shows which of the new objects stay: `mwrap heap diff OLD NEW NEWER`."]

      def tables(width)
        return [["Nothing changed."]] if rows.empty?

        [table(rows, ["bytes", "count", "now", @by], width) do |row|
          [[size(row[:bytes], signed: true), count(row[:count], signed: true), count(row[:new_count])],
           Histogram.describe(row)]
        end]
      end
    end
  end
end
