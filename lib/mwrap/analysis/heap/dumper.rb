# frozen_string_literal: true

require_relative "../../support/atomic_file"
require_relative "../../support/terminal"
require_relative "heap"

module Mwrap
  module Heap
    module Live
      # Implements Mwrap::Heap.dump. The fork writes straight to a file, so the program's threads cannot slow it.
      class Dumper
        # Large, because each read has to wait for the GVL.
        PIECE = 4 << 20

        def initialize(path, force, redact)
          @path = path
          @redact = redact
          @force = force
          @file = PrivateFile.new(path)
        end

        def call
          raise DumpError, "cannot dump the heap while other Ractors run: they may be changing it." if Ractor.count > 1

          @file.write { |out| fill(out) }
        rescue SystemCallError => e
          raise DumpError, "cannot write to #{Terminal.escape(@path)}: #{Terminal.reason(e)}."
        end

        private

        def fill(out)
          return @file.gzip? ? filter_to(out) : dump_to(out) unless @redact

          Loading.call { require_relative "redactor" }
          Redactor.new(out).finishing { |redactor| filter_to(redactor) }
        end

        def dump_to(file)
          problem = Native.dump_heap(file.fileno, @force, false)
          raise DumpError, problem if problem
        end

        def filter_to(out)
          @file.temporary do |plain|
            dump_to(plain)
            plain.rewind
            piece = "".b
            out.write(piece) while plain.read(PIECE, piece)
          end
        end
      end

      # The file of a dump: readable only by its owner, and written atomically.
      class PrivateFile
        def initialize(path)
          @path = path
        end

        def gzip? = @path.b.end_with?(".gz")

        # Yields an object with #write, which compresses if the name ends in .gz.
        def write(&block) = AtomicFile.write(@path, permissions: 0o600) { |file| fill(file, block) }

        # Yields a scratch file on the same disk.
        def temporary(&) = AtomicFile.temporary(@path, permissions: 0o600, &)

        private

        def fill(file, block)
          return block.call(file) unless gzip?

          Loading.call { require "zlib" }
          Zlib::GzipWriter.new(file, Zlib::BEST_SPEED, Zlib::DEFAULT_STRATEGY).tap(&block).finish
        end
      end
    end
  end
end
