# frozen_string_literal: true

require_relative "../support/failure"
require_relative "../support/terminal"

module Mwrap
  # Writes and checks entries of the MWRAP variable.
  module Options
    # The keys that mean nothing without `out`.
    NEEDING_OUT = %w[every keep out_limit].freeze
    PATHS = %w[dump_path leaks out sockets trace].freeze

    # A comma would end the entry, and white space at either end would be trimmed, so these need the escaped form.
    def self.entry(key, value)
      bytes = PATHS.include?(key) ? value.b : value.b.strip
      return "#{key}:#{bytes}".b unless bytes.match?(/[,\x01-\x1F]|\A | \z/n)

      "#{key}%:#{bytes.gsub(/[,%\x01-\x20]/n) { |byte| format("%%%02X", byte.ord) }}".b
    end

    # What is wrong with the entry, or nil.
    def self.problem_with(entry) = Native.parse_options(entry)[:problems].values.first

    # The entries that have no problem. Each of the others gets a warning. The block may find a problem too.
    def self.sound(entries)
      entries.reject do |entry|
        problem = problem_with(entry) || (yield entry if block_given?)
        Terminal.say("ignoring \"#{entry.strip}\" in MWRAP: it #{problem}") if problem
        problem
      end
    end

    # For the keys of flags, when no folder for snapshots is set.
    def self.check_without_out(keys)
      dependent = (keys & NEEDING_OUT).first
      raise Failure, "--#{dependent.tr("_", "-")} needs --out DIR as well." if dependent
    end
  end
  private_constant :Options
end
