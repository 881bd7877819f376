# frozen_string_literal: true

require_relative "../../support/extension"

module Mwrap
  module Formats
    # Writes rows of text through one String. With deep stacks they add up to a gigabyte, and the GC may be off.
    module Batches
      BYTES = 64 << 10

      # Yields a String and each row. The block appends the row's text.
      def self.write(io, rows)
        text = String.new(capacity: 2 * BYTES, encoding: Encoding::UTF_8)
        rows.each do |row|
          yield text, row
          Native.drain(text, io) if text.bytesize >= BYTES
        end
        Native.drain(text, io)
      end
    end
  end
end
