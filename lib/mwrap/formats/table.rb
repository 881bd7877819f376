# frozen_string_literal: true

require_relative "labels"
require_relative "units"

module Mwrap
  module Formats
    # Lays rows out in columns, with their stacks or source lines beneath.
    class Table
      HEADINGS = { live_bytes: "live", live_blocks: "blocks", total_bytes: "total", allocations: "allocations",
                   peak_bytes: "at peak", temporary: "temporary", bytes_per_hour: "an hour", trend: "trend" }.freeze
      SIZES = %i[live_bytes total_bytes peak_bytes bytes_per_hour].freeze
      SOURCE_ROWS = 5
      STACK_FRAMES = 12
      LEAST_ROOM = 16
      WIDE_TERMINAL = 110

      def initialize(report, rows, width)
        @report = report
        @rows = rows
        @labels = Labels.new(report.snapshots)
        @paths = Report::Paths.new(report.snapshots.fetch(0).facts.libraries)
        @cells = columns(width).map { |column| justify(column) }.transpose.map { |cells| "#{cells.join("  ")}  " }
        @indent = @cells.fetch(0).size
        @room = [width - @indent, LEAST_ROOM].max
      end

      def lines
        body = @rows.each_with_index.flat_map do |row, index|
          first, *rest = describe(row, index)
          ["#{@cells[index + 1]}#{first}", *rest.map { |line| "#{" " * @indent}#{line}" }]
        end
        ["#{@cells[0]}#{@report.by == :line ? "location" : @report.by}", *body]
      end

      private

      def columns(width)
        columns = %i[live_bytes live_blocks]
        columns += %i[total_bytes allocations] if width >= WIDE_TERMINAL && @report.by != :stack
        columns |= [Report::SORTS.fetch(@report.sort)]
        @report.history? ? columns | %i[bytes_per_hour trend] : columns
      end

      def justify(column)
        cells = [HEADINGS.fetch(column), *@rows.map { |row| cell(row, column) }]
        width = cells.map(&:size).max.to_i
        cells.map { |cell| cell.rjust(width) }
      end

      def cell(row, column)
        value = row.public_send(column)
        return value.to_s unless value.is_a?(Integer)

        signed = @report.diff? || column == :bytes_per_hour
        SIZES.include?(column) ? Units.bytes(value, signed: signed) : Units.count(value, signed: signed)
      end

      def describe(row, index)
        return stack(row.frames) if @report.by == :stack

        location = row.location
        return [@labels.keep_start(location, @room)] if @report.by == :tag || location.end_with?(")")

        source = index < SOURCE_ROWS ? @labels.source(location).to_s : ""
        [@labels.path(location, @room), ("  #{@labels.keep_start(source, @room - 2)}" unless source.empty?)].compact
      end

      def stack(frames)
        shown = shown(frames)
        frames.each_index.chunk { |at| shown.include?(at) }.flat_map do |visible, run|
          next ["  (#{run.size} more frames)"] unless visible || run.one?

          run.map { |at| at.zero? ? @labels.frame(frames[at], @room) : "  #{@labels.frame(frames[at], @room - 2)}" }
        end
      end

      # Of a deep stack: the innermost frames, the application's own beyond them, and a thread's name.
      def shown(frames)
        all = frames.each_index.to_a
        own = all.drop(STACK_FRAMES).select { |at| !frames[at].object && @paths.app?(frames[at].file.to_s) }
        all.first(STACK_FRAMES) + own.first(STACK_FRAMES / 2) + all.last(1)
      end
    end
  end
end
