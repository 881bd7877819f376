# frozen_string_literal: true

require_relative "../../heap"
require_relative "../../remote"

module Mwrap
  module Heap
    module Live
      # A dump of another process, as it comes over the control socket. Only its last bytes are held.
      class Download < Remote::Connection
        HEAD = "ok stream"
        LAST_LINE = /^\{"type":"MWRAP", "part":"end".*\}\n\z/
        # It may follow half a line.
        ERROR = /error (the heap dump [^\n]*)\n\z/
        TAIL = 1024

        def initialize(pid) = super(pid, Remote::Sockets.new.paths(pid))

        # Yields the dump's size so far, after each piece.
        def copy_to(out)
          @patience = PATIENCE_FOR_LONG_WORK
          piece = first_piece
          tail = "".b
          size = 0
          loop do
            yield size += out.write(piece)
            tail = piece.byteslice(-TAIL, TAIL) || (tail + piece)
            return size if LAST_LINE.match?(tail)

            piece = next_piece(tail)
          end
        ensure
          close
        end

        private

        def first_piece
          send_line("heap dump")
          bytes = "".b
          bytes << read until bytes.include?("\n") || bytes.size > LONGEST_HEAD
          head, _, rest = bytes.partition("\n")
          body_length(head) unless head == HEAD
          rest
        end

        def next_piece(tail)
          read
        rescue Remote::Unreachable
          problem = tail[ERROR, 1] or raise
          unreachable("answers: #{Terminal.escape(problem)}")
        end
      end
    end
  end
end
