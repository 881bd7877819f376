# frozen_string_literal: true

# Prints the benchmarks' results as Markdown, ready for docs/performance.md.
module Bench
  def self.table(header, rows)
    puts [header, header.map { "---" }, *rows].map { |row| "| #{row.join(" | ")} |" }, ""
  end
end
