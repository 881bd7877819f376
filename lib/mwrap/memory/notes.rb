# frozen_string_literal: true

require_relative "../formats/units"

module Mwrap
  class Memory
    # What a reader must know to trust a breakdown.
    class Notes
      # Smaller shares of the RSS are not worth a remark.
      NOTABLE = 0.05

      def initialize(record, parts, snapshot)
        @record = record
        @parts = parts
        @snapshot = snapshot
      end

      def to_a = [late, sampling, dropped, unexplained, untouched, slots, *remarks].compact

      private

      def late
        return unless @snapshot.late?

        "Tracking began late, so older blocks count as freed, older mappings as unexplained, and there is no verdict."
      end

      def sampling
        return unless @snapshot.sampled?

        "Blocks were sampled every #{size(@snapshot.facts.number("sample"))}, so the split of the allocator's " \
          "#{size(@record["malloc"])} is an estimate."
      end

      def dropped
        bytes = @snapshot.facts.number("dropped_bytes")
        "The ledger had no memory for #{size(bytes)} of blocks. Those that are live count as freed." if bytes.positive?
      end

      def unexplained
        return unless notable?(@parts.fetch(:unexplained))
        return "There was no room to record every mapping." if @record["mappings_dropped"].positive?

        "Unexplained memory was mapped where mwrap cannot see: by a direct system call, or before tracking began."
      end

      def untouched
        bytes = @snapshot.live_bytes - (@record["live"] - @record["quiet"])
        "Another #{size(bytes)} of live blocks is not resident: never written, or swapped out." if notable?(bytes)
      end

      def slots
        return if @record.key?("used_slots")
        return "Empty slots were not measured, and count as used." unless @snapshot.gc.key?(:heap_live_slots)

        "Used and empty slots were not measured. They are estimated from GC.stat."
      end

      def remarks
        { "quiet" => "of live malloc was made under Mwrap.quiet, and is in no report.",
          "lazily_freed" => "has been given back lazily, and stays in the RSS until the kernel needs it.",
          "swapped" => "more is in swap." }.filter_map do |key, remark|
          "#{size(@record[key])} #{remark}" if notable?(@record[key])
        end
      end

      def notable?(bytes) = bytes > @record["rss"] * NOTABLE
      def size(bytes) = Formats::Units.bytes(bytes)
    end
  end
end
