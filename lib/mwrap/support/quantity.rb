# frozen_string_literal: true

module Mwrap
  # Sizes and times as users type them. The parser is the one in C that reads MWRAP, so that every
  # flag takes the same syntax. Each method returns nil for text that it cannot read.
  module Quantity
    def self.bytes(text) = Native.parse_size(text.b.strip)
    def self.seconds(text) = Native.parse_time(text.b.strip)&.then { |milliseconds| milliseconds / 1000.0 }
  end
end
