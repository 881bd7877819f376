# frozen_string_literal: true

require_relative "../../support/units"

module Mwrap
  module Text
    # Words for what a Tally::Sum holds: the whole and its parts, with a tilde on the estimates of objects.
    class Held
      HEADINGS = { memory_bytes: "memory", live_bytes: "malloc", object_bytes: "objects",
                   mapped_bytes: "mapped" }.freeze

      def initialize(sum, estimated:, signed: false)
        @sum = sum
        @signed = signed
        @tilde = estimated && sum.object_bytes != 0 ? "~" : ""
      end

      # One of HEADINGS, for a table. A part that is absent is left blank.
      def cell(figure)
        bytes = @sum.public_send(figure)
        return "" if bytes.zero? && figure != :memory_bytes && (figure != :live_bytes || @sum.memory_bytes != 0)

        "#{@tilde if %i[memory_bytes object_bytes].include?(figure)}#{Units.bytes(bytes, signed: @signed)}"
      end

      def change(bytes) = "#{@tilde unless bytes.zero?}#{Units.bytes(bytes, signed: true)}"
      def objects = "#{@tilde}#{count(@sum.objects)}"
      def to_s = parts.one? ? parts.fetch(0) : "#{cell(:memory_bytes)} of memory: #{parts.join(", ")}"

      def parts
        [blocks, ("#{cell(:object_bytes)} in #{objects} objects" unless @sum.object_bytes.zero?),
         ("#{cell(:mapped_bytes)} mapped" unless @sum.mapped_bytes.zero?)].compact
      end

      private

      def count(number) = Units.count(number, signed: @signed)
      def bytes(number) = Units.bytes(number, signed: @signed)

      def blocks
        absent = " (#{bytes(@sum.nonresident_bytes)} not resident)" if @sum.partly_resident?
        "#{bytes(@sum.live_bytes)} live in #{count(@sum.live_blocks)} blocks#{absent}"
      end
    end
  end
end
