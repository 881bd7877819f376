# frozen_string_literal: true

require_relative "text"

module Mwrap
  module Text
    # The text of a scan for lost blocks.
    class LeaksView
      HEADINGS = %w[lost blocks direct indirect].freeze
      BYTES_TO_A_LINE = 16
      PEEK_LINES = 2
      NEW_THREAD = /\bThread\.(?:new|start|fork)\b/
      SIGNAL_STACK_BYTES = (16 << 10)..(64 << 10)
      AT_FORK = "Before Ruby 4.0, a fork loses about 16 kB for each other thread of its parent, at the line that " \
                "started the thread. If that explains a row, it does not grow, and a program cannot mend it."

      def initialize(leaks, width: WIDTH, limit: LIMIT)
        @leaks = leaks
        @rows = limit.zero? ? leaks.rows : leaks.rows.first(limit)
        @width = width
        @places = Places.new(leaks.snapshots)
      end

      def to_s
        Terminal.paragraphs([Terminal.wrap(heading, @width), table, remarks.flat_map { Terminal.wrap(_1, @width) }])
      end

      private

      def amount(bytes, blocks) = "#{Units.bytes(bytes)} in #{Units.plural(blocks, "block")}"

      def heading
        live = amount(@leaks.snapshots.sum(&:live_bytes), @leaks.snapshots.sum(&:live_blocks))
        return "The program has lost no blocks, of #{live} that are live." if @leaks.empty? && @leaks.proven?

        if @leaks.empty?
          return "There is no verdict, because part of the memory is missing. The rest has no lost block."
        end

        lost = "#{amount(@leaks.lost_bytes, @leaks.lost_blocks)}, of #{live} that are live."
        return "No pointer reaches #{lost}" if @leaks.proven?

        "There is no verdict, because part of the memory is missing, and it may point to any block below. " \
          "The rest has no pointer to #{lost}"
      end

      def table
        return [] if @rows.empty?

        Columns.new(HEADINGS, @rows.map { |row| cells(row) }, @width).lines(description) do |index, room|
          row = @rows.fetch(index)
          place = row.kind ? [Labels.cut(row.location, room)] : @places.describe(row, @leaks.by, index, room)
          place + row.peeks.flat_map { |peek| dump(peek) }
        end
      end

      def description = @leaks.lines? ? "made at" : "each block's size -> what its first word points to"

      def cells(row)
        [Units.bytes(row.lost_bytes), Units.count(row.lost_blocks), Units.bytes(row.direct_bytes),
         Units.bytes(row.indirect_bytes)]
      end

      def dump(peek)
        lines = peek.bytes.bytes.each_slice(BYTES_TO_A_LINE).first(PEEK_LINES).map do |bytes|
          hex = bytes.map { |byte| format("%02x", byte) }.each_slice(4).map(&:join).join(" ")
          "    #{hex.ljust(35)}  #{bytes.pack("C*").tr("^ -~", ".")}"
        end
        [format("  %d bytes at 0x%x", peek.block_size, peek.address), *lines]
      end

      def remarks = [remainder, ruby_itself, *@leaks.notes, at_fork, *hints].compact

      def remainder
        hidden = @leaks.rows.drop(@rows.size)
        return if hidden.empty?

        bytes = Units.bytes(hidden.sum(&:lost_bytes))
        "#{Units.count(hidden.size)} more rows lost #{bytes}. `--limit 0` shows all."
      end

      def ruby_itself
        row = @leaks.ruby_itself
        "Not counted: #{amount(row.lost_bytes, row.lost_blocks)} that Ruby itself lost outside any line." if row
      end

      def at_fork
        return if @leaks.snapshots.none? { |snapshot| snapshot.facts.text("ruby").start_with?("3.") }

        labels = Labels.new(@leaks.snapshots)
        rows = @rows.first(LIMIT).select { |row| SIGNAL_STACK_BYTES.cover?(row.lost_bytes.fdiv(row.lost_blocks)) }
        code = rows.flat_map { |row| [*row.stack, labels.source(row.location).to_s.b] }
        AT_FORK if code.any?(NEW_THREAD)
      end

      def hints
        return ["Memory that is reachable can still grow: `mwrap check` and `mwrap diff` find that."] if @leaks.empty?

        indirect = "Indirect blocks hang on other lost ones: mend the direct losses first."
        native = "For the C function, record with `--stack all --native 32`."
        [(indirect if @rows.any? { |row| row.indirect_blocks.positive? }),
         (native if @leaks.lines? && @leaks.snapshots.none? { _1.facts.number("native").positive? })].compact
      end
    end
  end
end
