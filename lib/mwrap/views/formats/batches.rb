# frozen_string_literal: true

module Mwrap
  module Formats
    # Writes rows of text in batches. With deep stacks they add up to a gigabyte, which must not wait for the GC.
    module Batches
      ROWS = 16

      # Yields each row, and its stack from each StackText. The block returns the Strings to write, and those that are
      # not frozen are emptied afterwards.
      def self.write(io, rows, *stacks, &texts_of)
        io.sync = true # Otherwise Ruby 3.4 takes over each String's bytes, and `clear` frees nothing.
        rows.each_slice(ROWS) do |batch|
          keys = batch.map(&:key)
          texts = batch.zip(*stacks.map { |stack| stack.of(keys) }).flat_map(&texts_of)
          io.write(*texts)
          texts.each { |text| text.clear unless text.frozen? }
        end
      end
    end
  end
end
