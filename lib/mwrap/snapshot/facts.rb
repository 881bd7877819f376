# frozen_string_literal: true

module Mwrap
  class Snapshot
    # What a snapshot says about its process: the PROC section.
    class Facts
      NUMBERS = %w[pid started time rss peak bookkeeping sample dropped_blocks dropped_bytes stacks_left_out].freeze
      NUMBER = /\A\d{1,20}\z/
      MAX_BYTES = 16 << 20

      # Valid UTF-8, with any other byte spelt out, so that two names stay two.
      def self.text(bytes)
        text = bytes.dup.force_encoding(Encoding::UTF_8)
        text.scrub { |invalid| invalid.bytes.map { |byte| format("\\x%02X", byte) }.join }.freeze
      end

      def initialize(payload)
        Sections.damaged("PROC is too long") if payload.bytesize > MAX_BYTES
        words = payload.split("\0", -1)
        Sections.damaged("PROC ends inside a record") unless words.pop == "" && words.size.even?
        @values = words.each_slice(2).to_h { |pair| [Facts.text(pair.fetch(0)), pair.fetch(1).freeze] }.freeze
        NUMBERS.each { |key| Sections.damaged("its #{key} is no number") unless NUMBER.match?(@values.fetch(key, "0")) }
        freeze
      end

      def bytes(key) = @values.fetch(key, "")
      def text(key) = Facts.text(bytes(key))
      def number(key) = bytes(key).to_i
      def identity = [bytes("host"), number("pid"), number("started")]
      def libraries = @values.keys.grep(/\Alibrary\./).map { |key| text(key) }.reject(&:empty?)

      def gc
        keys = @values.keys.select { |key| key.start_with?("gc.") && NUMBER.match?(bytes(key)) }
        keys.to_h { |key| [key.delete_prefix("gc.").to_sym, number(key)] }.freeze
      end
    end
  end
end
