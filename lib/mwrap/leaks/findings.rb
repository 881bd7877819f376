# frozen_string_literal: true

module Mwrap
  class Leaks
    # The first bytes of a lost block.
    class Peek
      attr_reader :address, :block_size, :bytes

      def initialize(address, block_size, bytes)
        @address = address
        @block_size = block_size
        @bytes = bytes
      end
    end

    # One process's scan, as ext/mwrap/scan/findings.h lays it out.
    class Findings
      LENGTH_BYTES = 8
      PEEK_BYTES = 88
      LOSS_WIDTH = 5

      attr_reader :snapshot, :unsettled_threads

      def initialize(bytes)
        length = bytes.unpack1("Q").to_i
        Snapshot::Sections.damaged("a scan is cut short") if LENGTH_BYTES + length > bytes.bytesize
        @snapshot = Snapshot.new(bytes.byteslice(LENGTH_BYTES, length).to_s)
        @losses = @snapshot.sections.numbers("LOST", width: LOSS_WIDTH, limit: 2_000_000)
        @unsettled_threads = @snapshot.sections.numbers("SCAN", width: 1, limit: 1).sum
        @peeks = read_peeks(bytes, LENGTH_BYTES + length)
      end

      def stacks? = snapshot.facts.number("stack") > 1 || snapshot.facts.number("native").positive?

      # Yields a site; its direct bytes and blocks and its indirect ones; and its peeks.
      def each_loss
        @losses.each_slice(LOSS_WIDTH).with_index(1) do |record, number|
          yield record.fetch(0), record.drop(1), @peeks.fetch(number, [])
        end
      end

      private

      def read_peeks(bytes, start)
        # @type var records: Array[untyped]
        records = start.step(bytes.bytesize - PEEK_BYTES, PEEK_BYTES).map { |at| bytes.unpack("@#{at}Q3a64") }
        records.group_by(&:first).transform_values do |peeks|
          peeks.map { |_, address, size, contents| Peek.new(address, size, contents.byteslice(0, size)) }
        end
      end
    end
  end
end
