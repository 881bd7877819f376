# frozen_string_literal: true

module Mwrap
  # Writes and checks entries of the MWRAP variable.
  module Options
    # The keys that mean nothing without `out`.
    NEEDING_OUT = %w[every keep out_limit].freeze

    # A comma would end the entry, and white space at either end would be trimmed, so these need the escaped form.
    def self.entry(key, value)
      bytes = value.b
      return "#{key}:#{bytes}".b unless bytes.match?(/[,\x01-\x1F]|\A | \z/n)

      "#{key}%:#{bytes.gsub(/[,%\x01-\x20]/n) { |byte| format("%%%02X", byte.ord) }}".b
    end

    # What is wrong with the entry, or nil.
    def self.problem_with(entry) = Native.parse_options(entry)[:problems].values.first

    def self.flag(key) = "--#{key.tr("_", "-")}"
  end
  private_constant :Options
end
