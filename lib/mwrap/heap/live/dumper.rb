# frozen_string_literal: true

require_relative "../../terminal"
require_relative "private_file"

module Mwrap
  module Heap
    module Live
      # Mwrap::Heap.dump. The fork writes straight to a file, so the program's threads cannot slow it.
      class Dumper
        # Each piece is a wait for the GVL.
        PIECE = 4 << 20

        def initialize(path)
          @path = path
          @file = PrivateFile.new(path)
        end

        def call
          raise DumpError, "cannot dump the heap while other Ractors run: they may be changing it." if Ractor.count > 1

          @file.write { |out| @file.gzip? ? compress_to(out) : dump_to(out) }
        rescue SystemCallError => e
          raise DumpError, "cannot write to #{Terminal.escape(@path)}: #{Terminal.reason(e)}."
        end

        private

        def dump_to(file)
          problem = Native.dump_heap(file.fileno)
          raise DumpError, problem if problem
        end

        def compress_to(out)
          @file.beside do |plain|
            dump_to(plain)
            plain.rewind
            piece = "".b
            out.write(piece) while plain.read(PIECE, piece)
          end
        end
      end
    end
  end
end
