# frozen_string_literal: true

require_relative "../../analysis/memory/memory"
require_relative "text"

module Mwrap
  module Text
    # The text of one process's breakdown of RSS.
    class MemoryView
      LIMIT = 5
      NO_CODE = "Compiled code was not measured. Mwrap.memory and the snapshot at exit do that, except with Ractors."

      # A table of each part's size and share, with a tilde on the estimates.
      def self.parts_table(parts, estimated, width)
        parts = Memory::Parts.shown(parts)
        rss = [parts.values.sum, 1].max
        rows = parts.map do |name, bytes|
          ["#{"~" if estimated.include?(name)}#{Units.bytes(bytes)}", format("%.1f%%", 100.0 * bytes / rss)]
        end
        Columns.new(%w[resident share], rows, width).lines("part (~ is an estimate)") do |index, room|
          Terminal.wrap(Memory::Parts::LABELS.fetch(parts.keys.fetch(index)), room)
        end
      end

      def initialize(memory, width: WIDTH, limit: LIMIT, ended: false)
        @memory = memory
        @ended = ended
        @width = width
        @limit = limit
        @labels = Labels.new([memory.snapshot])
      end

      def to_s
        parts = MemoryView.parts_table(@memory.parts, @memory.estimated, @width)
        Terminal.paragraphs([heading, parts, verdict, mappings, files, *code, @memory.notes.flat_map { wrap(_1) }])
      end

      private

      def wrap(text) = Terminal.wrap(text, @width)

      def heading
        share = format("%.1f%%", (@memory.explained_share * 100).floor(1))
        allocator = @memory.allocator == "other" ? "not one that mwrap knows" : @memory.allocator
        [Labels.cut("Process #{@memory.pid}#{" (ended)" if @ended}: #{@memory.snapshot.title}", @width),
         *wrap("RSS is #{Units.bytes(@memory.rss)}, and #{share} of it is explained. The allocator is #{allocator}.")]
      end

      def verdict
        explanation = @memory.explanation or return []
        wrap("#{explanation} What to try:") + @memory.advice.flat_map do |advice|
          Terminal.wrap(advice, @width - 4).each_with_index.map { |line, at| "#{at.zero? ? "  - " : "    "}#{line}" }
        end
      end

      def mappings
        rows = @memory.mappings.map do |row|
          [Units.bytes(row.resident_bytes), Units.bytes(row.mapped_bytes), row.location]
        end
        table(%w[resident mapped], "mapped at", rows)
      end

      def files = table(%w[resident], "file", @memory.files.map { |row| [Units.bytes(row.resident_bytes), row.path] })

      def code
        code = @memory.compiled_code or return [wrap(NO_CODE)]
        rows = code.files.map { |row| [Units.bytes(row.bytes), Units.count(row.iseqs), row.path] }
        [wrap("Compiled code takes #{Units.bytes(code.bytes)} of live malloc and used slots, " \
              "in #{Units.count(code.count)} instruction sequences."), table(%w[bytes iseqs], "compiled from", rows)]
      end

      # Each row is its figures followed by its path.
      def table(headings, description, rows)
        return [] if rows.empty?

        shown = @limit.zero? ? rows : rows.first(@limit)
        columns = Columns.new(headings, shown.map { |row| row.take(headings.size) }, @width)
        lines = columns.lines(description) { |at, room| [@labels.path(shown.fetch(at).fetch(-1), room)] }
        shown.size < rows.size ? lines << "(#{Units.count(rows.size - shown.size)} more)" : lines
      end
    end

    # What `mwrap memory` prints: each process's breakdown, and their sum if there are several.
    class MemoryGroupView
      def initialize(group, width:, limit:)
        @group = group
        @width = width
        @limit = limit
      end

      def to_s
        texts = @group.memories.map do |memory|
          MemoryView.new(memory, width: @width, limit: @limit, ended: @group.ended.include?(memory.snapshot)).to_s
        end
        tables = (texts.one? ? texts : [*texts, summary]).join("\n#{"-" * [@width, 72].min}\n\n")
        [tables, *@group.notes.map { |note| Terminal.paragraphs([Terminal.wrap(note, @width)]) }].join("\n")
      end

      private

      def summary
        pss = @group.pss&.then { |bytes| Units.bytes(bytes) } || "not measured"
        heading = "All #{@group.memories.size} processes: RSS adds up to #{Units.bytes(@group.rss)}, which counts a " \
                  "shared page in each process that has it. PSS, which divides such pages, is #{pss}."
        table = MemoryView.parts_table(@group.parts, @group.estimated, @width)
        Terminal.paragraphs([Terminal.wrap(heading, @width), table])
      end
    end
  end
end
