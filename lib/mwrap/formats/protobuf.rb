# frozen_string_literal: true

module Mwrap
  module Formats
    # The little of Protocol Buffers that pprof needs. Each method returns encoded bytes.
    module Protobuf
      def self.varint(number)
        number &= 0xFFFF_FFFF_FFFF_FFFF if number.negative? || number.bit_length > 64
        bytes = "".b
        while number > 0x7F
          bytes << ((number & 0x7F) | 0x80)
          number >>= 7
        end
        bytes << number
      end

      def self.number(field, value) = varint(field << 3) << varint(value)
      def self.bytes(field, value) = varint((field << 3) | 2) << varint(value.bytesize) << value.b
      def self.packed(field, values) = bytes(field, values.map { |value| varint(value) }.join)

      # A message of numbers alone, given by field.
      def self.record(field, values) = bytes(field, values.map { |inner, value| number(inner, value) }.join)
    end
  end
end
