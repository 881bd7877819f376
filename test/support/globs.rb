# frozen_string_literal: true

# Lists of test files, which must not shrink unnoticed when a file moves.
module Globs
  # As Dir.glob, but raises if a pattern matches nothing. Each alternative of a {a,b} is a pattern of its own.
  def self.expand(*patterns)
    patterns.flat_map do |pattern|
      before, alternatives, after = pattern.partition(/\{[^{}]*\}/)
      next expand(*alternatives[1..-2].split(",", -1).map { |text| before + text + after }) unless alternatives.empty?

      Dir.glob(pattern).tap { |files| raise "No file matches #{pattern}" if files.empty? }
    end
  end
end
