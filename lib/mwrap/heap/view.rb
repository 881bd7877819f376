# frozen_string_literal: true

require_relative "../formats/columns"
require_relative "../formats/units"

module Mwrap
  module Heap
    # What a heap command found: plain rows, for JSON and for a table. A subclass says how they read.
    class View
      LIMIT = 20
      ARROW = " → "

      attr_reader :rows, :notes

      def initialize(rows, notes, limit)
        @rows = rows
        @notes = notes
        @limit = limit || LIMIT
      end

      def to_h = { notes: notes, rows: rows }

      def to_s(width:)
        Terminal.paragraphs([Terminal.wrap(heading, width), *tables(width),
                             [*notes, *hints].flat_map { |text| Terminal.wrap(text, width) }])
      end

      private

      def hints = []
      def size(bytes, signed: false) = Formats::Units.bytes(bytes, signed: signed)
      def count(number, signed: false) = Formats::Units.count(number, signed: signed)

      # The block gives a row's cells, and then the lines that describe it.
      def table(rows, headings, width, &)
        shown = (@limit.zero? ? rows : rows.first(@limit)).map(&)
        *figures, last = headings
        lines = Formats::Columns.new(figures, shown.map(&:first), width).lines(last.to_s) do |index, room|
          shown.fetch(index).drop(1).flatten.compact.each_with_index.flat_map { |text, at| fold(text, at, room) }
        end
        rest = rows.size - shown.size
        rest.zero? ? lines : [*lines, "#{count(rest)} more rows. `--limit 0` shows all."]
      end

      def fold(text, index, room)
        Terminal.wrap(text, room - 2).each_with_index.map { |line, part| (index + part).zero? ? line : "  #{line}" }
      end
    end
  end
end
