# frozen_string_literal: true

require "zlib"
require_relative "../../support/units"

module Mwrap
  module Heap
    # Reads a dump's text in pieces, undoing gzip, a byte-order mark and UTF-16.
    class Input
      PIECE = 256 * 1024
      GZIP = "\x1F\x8B".b
      MARKS = { "\xEF\xBB\xBF".b => nil, "\xFF\xFE".b => "UTF-16LE", "\xFE\xFF".b => "UTF-16BE" }.freeze

      # `-` is standard input.
      def self.open(path) = path == "-" ? yield(new($stdin.binmode)) : File.open(path, "rb") { |file| yield new(file) }

      def initialize(io)
        @io = io
        @bytes_read = 0
        @start = "".b
        @cut_short = false
      end

      def cut_short? = @cut_short

      def progress
        read = Units.bytes(@bytes_read)
        @io.stat.file? ? "#{read} of #{Units.bytes(@io.stat.size)}" : read
      end

      # The yielded String is reused for the next piece.
      def each_piece(&)
        piece = "".b
        return unless read(piece)
        return unzip(piece, &) if piece.start_with?(GZIP)

        decode(piece, &)
        decode(piece, &) while read(piece)
      end

      private

      def read(piece)
        @io.read(PIECE, piece).tap { @bytes_read += piece.bytesize }
      end

      def unzip(piece, &)
        stream = inflate(nil, piece, &)
        stream = inflate(stream, piece, &) while read(piece)
        @cut_short = !stream.nil?
        decode(stream.flush_next_out, &) if stream
      end

      # A gzip file may have several members, then zeros. Returns the stream of an unfinished member, or nil.
      def inflate(stream, bytes, &block)
        until bytes.empty? || (!stream && bytes.start_with?("\0"))
          stream ||= Zlib::Inflate.new(Zlib::MAX_WBITS + 16)
          before = stream.total_in
          stream.inflate(bytes) { |text| decode(text, &block) }
          return stream unless stream.finished?

          bytes = bytes.byteslice((stream.total_in - before)..).to_s
          stream = nil
        end
        stream
      end

      def decode(piece)
        piece = without_mark(piece) if @start
        yield @converter ? @converter.convert(piece) : piece if piece
      end

      def without_mark(piece)
        start = @start.to_s + piece.to_s.b
        @start = (start if start.bytesize < 3)
        return if @start

        mark, encoding = MARKS.find { |bytes, _| start.start_with?(bytes) }
        @converter = Encoding::Converter.new(encoding, "UTF-8", invalid: :replace) if encoding
        start.delete_prefix(mark.to_s)
      end
    end
  end
end
