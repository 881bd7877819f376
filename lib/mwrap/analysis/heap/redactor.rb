# frozen_string_literal: true

require_relative "dump"

module Mwrap
  module Heap
    # Passes a dump's text on without the contents of strings, symbols and floats, and without the names of
    # thread-locals, which are often built from data, as those of their threads are.
    class Redactor
      # A value that lacks its end was cut short.
      VALUE = /"value"\s*:\s*"(?:[^"\\\n]++|\\.?)*+(?:"|$)/n
      THREAD_LOCAL = /"name":"Thread\.current[\[.][^"\n]*/n
      RECORD = /"(?:type|address)"\s*:/n

      # Copies a file, which may be gzipped or in UTF-16.
      def self.copy(path, out)
        new(out).finishing { |redactor| Input.open(path) { |input| input.each_piece { redactor.write(_1) } } }
      end

      def initialize(out)
        @out = out
        @partial = "".b
        @has_record = false
      end

      # Yields itself to be written to, and returns whether the text looked like a dump.
      def finishing
        yield self
        pass(@partial)
        @has_record
      end

      def write(piece)
        lines, newline, rest = piece.b.rpartition("\n")
        pass(@partial << lines << newline) unless newline.empty?
        @partial << rest
        piece.bytesize
      end

      private

      # Nothing passes before the first record, so a file that is no dump is never taken for a redacted one.
      def pass(text)
        @has_record ||= RECORD.match?(text)
        @out.write(text.gsub(VALUE, '"redacted":true').gsub(THREAD_LOCAL, '"name":"a thread-local')) if @has_record
        text.clear
      end
    end
  end
end
