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
      FIGURES = "#{",%d" * Report::Row::FIGURES.size},%s,%s#{",%d" * Report::Row::MORE_FIGURES.size}\n".freeze

      def initialize(report)
        @report = report
      end

      def write(io)
        io << ["location", *Report::Row::FIGURES, "bytes_per_hour", "trend",
               *Report::Row::MORE_FIGURES].join(",") << "\n"
        rows = @report.rows
        locations = StackText.new(@report.tree, Report::Row::ARROW) { Terminal.escape(_1.label).gsub('"', '""') }
        suspects = @report.by == :stack ? NEED_QUOTES.select { locations.include?(_1) } : NEED_QUOTES
        Batches.write(io, rows) do |text, row|
          append_cell(text, locations.of(row.key), suspects)
          text << format(FIGURES, *row.figures, row.bytes_per_hour, row.trend, *row.more_figures)
        end
      end

      private

      # A spreadsheet evaluates a cell that starts like a formula, even if quoted. An apostrophe prevents that.
      def append_cell(text, cell, suspects)
        quote = suspects.any? { |character| cell.include?(character) } ? '"' : ""
        text << quote << (cell.match?(/\A[[:space:]]*[=+\-@]/) ? "'" : "") << cell << quote
        cell.clear
      end
    end
  end
end
