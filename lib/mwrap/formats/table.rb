# frozen_string_literal: true

require_relative "columns"
require_relative "places"
require_relative "units"

module Mwrap
  module Formats
    # Lays rows out in columns, with their stacks or source lines beneath.
    class Table
      HEADINGS = { live_bytes: "live", live_blocks: "blocks", total_bytes: "total", allocations: "allocations",
                   peak_bytes: "at peak", temporary: "temporary", gained_bytes: "gained", bytes_per_hour: "an hour",
                   trend: "trend" }.freeze
      SIZES = %i[live_bytes total_bytes peak_bytes gained_bytes bytes_per_hour].freeze
      WATCHED = %i[gained_bytes bytes_per_hour trend].freeze
      WIDE_TERMINAL = 110

      def initialize(report, rows, width)
        @report = report
        @rows = rows
        @width = width
      end

      def lines
        places = Places.new(@report.snapshots)
        columns = columns(@width)
        cells = @rows.map { |row| columns.map { |column| cell(row, column) } }
        layout = Columns.new(HEADINGS.fetch_values(*columns), cells, @width)
        layout.lines(@report.by == :line ? "location" : @report.by.name) do |index, room|
          row = @rows.fetch(index)
          places.describe(row, @report.by, index, room) + origin(places, row, room)
        end
      end

      private

      def origin(places, row, room)
        origin = row.grows_most or return []
        places.origin(origin, @report.by, row.location, room - 2).map { |line| "  #{line}" }
      end

      def columns(width)
        return ([:live_bytes, Report::SORTS.fetch(@report.sort)].uniq - WATCHED) + WATCHED if @report.watched?

        columns = %i[live_bytes live_blocks]
        columns += %i[total_bytes allocations] if width >= WIDE_TERMINAL && @report.by != :stack
        columns |= [Report::SORTS.fetch(@report.sort)]
        @report.history? ? columns | %i[bytes_per_hour trend] : columns
      end

      def cell(row, column)
        value = row.public_send(column)
        return value.to_s unless value.is_a?(Integer)

        signed = @report.diff? || WATCHED.include?(column)
        SIZES.include?(column) ? Units.bytes(value, signed: signed) : Units.count(value, signed: signed)
      end
    end
  end
end
