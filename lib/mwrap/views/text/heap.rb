# frozen_string_literal: true

require_relative "../../analysis/heap/histogram"
require_relative "text"

module Mwrap
  module Text
    # What the views of a Heap::Result share. A subclass defines `heading` and `tables`.
    class HeapView
      ARROW = " → "

      # A limit of 0 shows every row.
      def initialize(result, width:, limit:)
        @result = result
        @width = width
        @limit = limit || default_limit
      end

      def to_s
        remarks = [*@result.notes, *totals[:native_note], *hints].flat_map { |text| Terminal.wrap(text, @width) }
        Terminal.paragraphs([Terminal.wrap(heading, @width), *tables, remarks])
      end

      private

      def default_limit = LIMIT
      def rows = @result.rows
      def totals = @result.totals
      def hints = []
      def size(bytes, signed: false) = Units.bytes(bytes, signed: signed)
      def count(number, signed: false) = Units.count(number, signed: signed)

      def native(figures) = figures.fetch(:native_bytes).then { ", with #{size(_1)} in C" if _1.positive? }

      # The block gives a row's cells, and then the lines that describe it.
      def table(rows, headings, &)
        shown = (@limit.zero? ? rows : rows.first(@limit)).map(&)
        *figures, last = headings
        lines = Columns.new(figures, shown.map(&:first), @width).lines(last.to_s) do |index, room|
          shown.fetch(index).drop(1).flatten.compact.each_with_index.flat_map { |text, at| fold(text, at, room) }
        end
        rest = rows.size - shown.size
        rest.zero? ? lines : [*lines, "#{count(rest)} more rows. `--limit 0` shows all."]
      end

      def fold(text, index, room)
        Terminal.wrap(text, room - 2).each_with_index.map { |line, part| (index + part).zero? ? line : "  #{line}" }
      end
    end

    # `mwrap heap histo`
    class HistogramView < HeapView
      private

      def default_limit = @result.by == "generation" ? 0 : LIMIT
      def heading = @result.title
      def hints = ["`mwrap heap top` shows what keeps them alive. Kinds in parentheses are Ruby's own."]

      def tables
        [table(rows, ["bytes", "count", @result.by]) do |row|
          [[size(row[:bytes]), count(row[:count])], Heap::Histogram.describe(row)]
        end]
      end
    end

    # `mwrap heap diff` of two dumps
    class ChangeView < HeapView
      private

      def heading
        "#{count(rows.sum { _1[:count] }, signed: true)} objects, #{size(rows.sum { _1[:bytes] }, signed: true)}"
      end

      def hints = ["A third, later dump shows which of the new objects stay: `mwrap heap diff OLD NEW NEWER`."]

      def tables
        return [["Nothing changed."]] if rows.empty?

        [table(rows, ["bytes", "count", "now", @result.by]) do |row|
          [[size(row[:bytes], signed: true), count(row[:count], signed: true), count(row[:new_count])],
           Heap::Histogram.describe(row)]
        end]
      end
    end

    # `mwrap heap diff` of three dumps
    class SurvivorsView < HeapView
      private

      def heading
        "#{count(rows.sum { _1[:count] })} objects, #{size(rows.sum { _1[:bytes] })}, were born between the first " \
          "two dumps and are still in the third."
      end

      def hints
        unsure = "Unsure objects are either survivors, or others that were moved or took an old address."
        untraced = "With no generations in the dumps, a like object at the same address passes for the same one. " \
                   "#{Heap::Histogram::HOW_TO_TRACE}"
        [(unsure if rows.any? { |row| row[:unsure].positive? }), (untraced unless @result.generations?)].compact
      end

      def tables
        return [] if rows.empty?

        [table(rows, ["bytes", "count", "unsure", @result.by]) do |row|
          [[size(row[:bytes]), count(row[:count]), count(row[:unsure])], Heap::Histogram.describe(row)]
        end]
      end
    end

    # `mwrap heap top`
    class RetainersView < HeapView
      private

      def heading
        native = totals.fetch(:native_bytes)
        "#{@result.title}, of which roots reach #{size(totals.fetch(:reachable_bytes) - native)}" \
          "#{". They keep #{size(native)} more in C" if native.positive?}"
      end

      def hints
        [*totals.fetch(:small_parts).map { |root, bytes| "Many small parts add up to #{size(bytes)} under #{root}." },
         "What several objects share is retained by none of them. `mwrap heap why DUMP CLASS` follows those."]
      end

      def tables
        [table(rows, %w[retained own object]) do |row|
          [[size(row[:retained_bytes]), size(row[:own_bytes])],
           "#{row[:class]} #{row[:address]}#{", made at #{row[:location]}" if row[:location]}#{native(row)}",
           row[:path].join(ARROW)]
        end]
      end
    end

    # `mwrap heap why`
    class ReasonsView < HeapView
      STALE = "Only a machine stack holds some of these. That may be a stale word, and no fault of the program."
      OF_THREADS = "`other threads` is all that the other threads have on their stacks. See whether threads pile up."

      private

      def default_limit = 10

      def heading = @result.of_class? ? class_heading : object_heading
      def class_heading = "#{count(totals[:count])} of #{totals[:class]}, #{size(totals[:bytes])}#{native(totals)}"

      def object_heading
        "#{totals[:class]} #{totals[:address]}: #{size(totals[:bytes])}, and retains " \
          "#{size(totals[:retained_bytes])}#{native(totals)}#{"; made at #{totals[:location]}" if totals[:location]}"
      end

      def hints
        holders = rows.filter_map { |row| row[:path][1] if row[:path].first&.start_with?("root machine_context") }
        holders.map { |holder| holder.include?("other threads") ? OF_THREADS : STALE }.uniq
      end

      def tables = [path_table, (@result.referrers.empty? ? ["Nothing refers to it."] : referrer_table)]

      def path_table
        table(rows, ["count", "bytes", "shortest path from a root"]) do |row|
          path = row[:path].empty? ? "no path: garbage, or held by what the dump leaves out" : row[:path].join(ARROW)
          [[count(row[:count]), size(row[:bytes])], path,
           ("such as #{row[:address]}#{native(row)}" if @result.of_class?)]
        end
      end

      def referrer_table
        table(@result.referrers, ["references", "objects", "referred to by"]) do |row|
          [[count(row[:references]), count(row[:count])],
           [row[:referrer], row[:address]].compact.join(row[:count] > 1 ? ", such as " : " ")]
        end
      end
    end

    # `mwrap heap why --stacks`
    class StackContentsView < HeapView
      private

      def heading = "Stacks refer to #{count(rows.uniq { |row| row[:address] }.size)} objects, classes aside."

      def tables
        [table(rows, %w[retained object]) do |row|
          [[size(row[:retained_bytes])], "#{row[:class]} #{row[:address]}, from #{row[:holder]}"]
        end]
      end
    end
  end
end
