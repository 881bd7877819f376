# frozen_string_literal: true

require "io/wait"
require "socket"

module Mwrap
  class Remote
    # One request to one process, and its answer. docs/processes.md describes the protocol.
    class Connection
      # A stopped or frozen process takes the connection and never answers.
      PATIENCE = 15
      PATIENCE_FOR_LONG_WORK = 330
      LONG_WORK = /\A(?:leaks|heap)/
      LONGEST_HEAD = 512

      def initialize(pid, paths)
        @pid = pid
        @patience = PATIENCE
        @errors = []
        @socket = paths.lazy.filter_map { |path| connect(path) }.first || unreachable(absence)
      end

      def close = @socket.close

      # Returns the body, and whether Ruby was too busy to do its part.
      def ask(request)
        @patience = PATIENCE_FOR_LONG_WORK if LONG_WORK.match?(request)
        send_line(request)
        bytes = "".b
        bytes << read until bytes.include?("\n") || bytes.size > LONGEST_HEAD
        head, _, body = bytes.partition("\n")
        length = body_length(head)
        body << read while body.bytesize < length
        [body, head.end_with?(" busy")] #: [String, bool]
      ensure
        close
      end

      private

      def unreachable(why) = raise(Unreachable, "process #{@pid} #{why}")

      # Anyone can make a socket of that name, but only the process can have listened on it.
      def connect(path)
        socket = Socket.new(:UNIX, :STREAM)
        socket.connect_nonblock(Socket.sockaddr_un(path))
        credentials = socket.getsockopt(:SOCKET, :PEERCRED) #: untyped
        return socket if credentials.data.unpack1("l") == @pid

        socket.close
      rescue SystemCallError, ArgumentError => e
        @errors << e
        socket&.close
      end

      def absence
        return "does not exist. `mwrap ps` lists those that can be asked." unless File.exist?("/proc/#{@pid}")
        return "belongs to another user. Ask as that user, or as root." if @errors.any?(Errno::EACCES)
        return "takes no more connections. It may be stopped." if @errors.any?(Errno::EAGAIN)

        "is not listening. Start it with `mwrap COMMAND`, or use `mwrap attach #{@pid}`."
      end

      # A refusal may have come, and the connection gone, before the request is sent.
      def send_line(line)
        @socket.write("#{line}\n")
      rescue Errno::EPIPE, Errno::ECONNRESET
        nil
      end

      def body_length(head)
        unreachable("answers: #{Terminal.escape(head.delete_prefix("error "))}") if head.start_with?("error ")
        length = head[/\Aok (\d{1,18})(?: |\z)/, 1] || unreachable("gave an answer that this mwrap cannot read.")
        length.to_i.tap do |bytes|
          unreachable("gave an answer of over 512 MiB. Use a smaller --stack.") if bytes > Snapshot::Sections::MAX_BYTES
        end
      end

      def read
        unreachable("gave no answer in #{@patience} s. It may be stopped.") unless @socket.wait_readable(@patience)
        @socket.readpartial(1 << 20)
      rescue EOFError, SystemCallError
        unreachable("ended, or hung up, before its answer was whole.")
      end
    end
  end
end
