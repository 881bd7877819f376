# frozen_string_literal: true

require_relative "../../processes/remote"
require_relative "heap"

module Mwrap
  module Heap
    module Live
      # Streams another process's heap dump from its control socket, keeping only the last bytes in memory.
      class Download < Remote::Connection
        HEAD = "ok stream"
        LAST_LINE = /^\{"type":"MWRAP", "part":"end".*\}\n\z/
        # Not anchored at its start, because the error may follow half a line of the dump.
        ERROR = /error (the heap dump [^\n]*)\n\z/
        TAIL = 1024
        STALL_SECONDS = 5

        # The block gets a warning whenever nothing has come for a while.
        def initialize(pid, force: false, &on_stall)
          super(pid)
          @request = force ? "heap dump force" : "heap dump"
          @on_stall = on_stall
        end

        # Yields the dump's size so far, after each piece.
        def copy_to(out)
          head, piece = start(@request)
          body_length(head) unless head == HEAD # Raises if it is a refusal.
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

        def read
          unless @socket.wait_readable(STALL_SECONDS)
            @on_stall&.call("process #{@pid} has sent nothing for #{STALL_SECONDS} s. A large heap takes a while to " \
                            "collect. Waiting for up to #{LONG_TIMEOUT} s; Ctrl-C ends the dump.")
          end
          super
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
