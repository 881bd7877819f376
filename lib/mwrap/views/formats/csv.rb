# frozen_string_literal: true

require_relative "../../analysis/report/report"

module Mwrap
  module Formats
    # Comma-separated values, with a header.
    class Csv
      def initialize(report)
        @report = report
      end

      def write(io)
        io << ["location", *Report::Row::FIGURES, "bytes_per_hour", "trend",
               *Report::Row::MORE_FIGURES].join(",") << "\n"
        @report.rows.each do |row|
          io << [cell(row.location), *row.figures, row.bytes_per_hour, row.trend, *row.more_figures].join(",") << "\n"
        end
      end

      private

      # A spreadsheet evaluates a cell that starts like a formula, even if quoted. An apostrophe prevents that.
      def cell(text)
        text = Terminal.escape(text)
        text = "'#{text}" if text.match?(/\A[[:space:]]*[=+\-@]/)
        text.match?(/[",;]/) ? "\"#{text.gsub('"', '""')}\"" : text
      end
    end
  end
end
