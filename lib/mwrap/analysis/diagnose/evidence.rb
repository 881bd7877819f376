# frozen_string_literal: true

require_relative "doubts"

module Mwrap
  class Diagnosis
    # What a scan and a heap dump of one process showed of its rows. They stand for the same rows elsewhere.
    class Evidence
      # Objects keep a row's memory if they are, or were seen to keep, this much of it.
      KEPT_SHARE = 0.3

      # By the rows' keys: a Heap::Holder, the line that last enlarged it, and the share of the gain that is lost.
      attr_reader :holders, :enlarged_at, :lost_shares, :notes

      def initialize
        @holders = {}
        @enlarged_at = {}
        @lost_shares = {}
        @notes = []
      end

      def dumped?(row) = holders.key?(row.key)
      def holder(row) = holders[row.key]&.then { |found| found if found.found? && found.share >= KEPT_SHARE }
      def kept_share(row) = holder(row)&.share || row.share(row.sum.object_bytes)

      # Of the row's bytes, all but what its lines made earlier for other holders.
      def guilty_share(row) = 1 - holder(row)&.innocent_share.to_f

      # Whether Ruby's own tables filled most of the row's gain, and too little is left for a finding.
      def in_tables?(row)
        found = holders[row.key] or return false
        found.table_bytes * 2 > row.gain && found.new_bytes < [row.subject.least_gain, row.gain / 2].min
      end

      # Whether the row's holder lost as much of what other lines had made, as a cache does that evicts in steps.
      def evicts?(row)
        own = holder(row) or return false
        gain, loss = [row.subject.rows, row.subject.fallen_rows].map do |rows|
          rows.select { |other| holder(other)&.same_collection?(own) }.sum(&:gain).abs
        end
        loss.to_i > gain.to_i * Doubts::OFFSET_SHARE
      end

      def lost_share(row) = lost_shares.fetch(row.key, 0.0)
    end
  end
end
