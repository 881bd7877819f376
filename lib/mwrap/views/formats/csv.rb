# frozen_string_literal: true

require_relative "../../analysis/report/report"
require_relative "batches"
require_relative "stack_text"

module Mwrap
  module Formats
    # Comma-separated values, with a header.
    class Csv
      # Not a Regexp, which would take seconds to search long stacks.
      NEED_QUOTES = ['"', ",", ";"].freeze
      # A spreadsheet evaluates a cell that starts like this, even if quoted. An apostrophe prevents that.
      FORMULA = /\A[[:space:]]*[=+\-@]/
      COLUMNS = %i[live_bytes live_blocks total_bytes allocations frees peak_bytes temporary bytes_per_hour trend
                   memory_bytes object_bytes objects mapped_bytes nonresident_bytes].freeze
      # The format of the columns. Its arguments are a row's rate, its trend and its figures.
      CELLS = COLUMNS.map do |name|
        position = [:bytes_per_hour, :trend, *Report::Row::FIGURES].index(name).to_i + 1
        ",%#{position}$#{position > 2 ? "d" : "s"}"
      end.push("\n").join.freeze

      def initialize(report)
        @report = report
      end

      def write(io)
        io << "location,#{COLUMNS.join(",")}\n"
        rows = @report.rows
        locations = StackText.new(@report.tree, Report::Row::ARROW) { Terminal.escape(_1.label).gsub('"', '""') }
        suspects = suspects_in(locations)
        plain = suspects.empty? && !formulas?
        Batches.write(io, rows) do |text, row|
          plain ? locations.append(text, row.key) : append_cell(text, locations.of(row.key), suspects)
          text << cells(row)
        end
      end

      private

      def suspects_in(locations) = @report.by == :stack ? NEED_QUOTES.select { locations.include?(_1) } : NEED_QUOTES
      def formulas? = @report.tree.frames.any? { |frame| FORMULA.match?(frame.label) }
      def cells(row) = format(CELLS, row.bytes_per_hour, row.trend, *row.figures)

      def append_cell(text, cell, suspects)
        quote = suspects.any? { |character| cell.include?(character) } ? '"' : ""
        text << quote << (FORMULA.match?(cell) ? "'" : "") << cell << quote
        cell.clear
      end
    end
  end
end
