# frozen_string_literal: true

require "io/wait"
require "socket"
require_relative "../snapshot/snapshot"
require_relative "../support/procfs"
require_relative "../support/terminal"

module Mwrap
  # A running process that has a control socket.
  class Remote
    # The process cannot be reached, or would not answer. The message starts with its pid.
    class Unreachable < Error; end

    # Its socket's backlog is full, as it soon is if the process is stopped.
    class Backlog < Unreachable; end
    # It runs an older mwrap, which does not know the request.
    class Older < Unreachable; end
    private_constant :Backlog, :Older

    NONE = "No process is listening. Start one with `mwrap COMMAND`, or use `mwrap attach PID`."
    BUSY = "did not get to run Ruby code in time, as during a long C call"
    IF_ENABLED = " if-enabled"

    attr_reader :pid

    # Every listening process that this user may ask, sorted by pid.
    def self.all = listed.select(&:reachable?)

    # Every process that has a control socket, of any user. No connection is made.
    def self.listed
      sockets = Sockets.new
      Procfs.pids.filter_map { |pid| new(pid, sockets) if sockets.paths(pid).any? }
    end

    def self.find(pid) = new(pid).tap(&:status)

    def initialize(pid, sockets = Sockets.new)
      @pid = pid
      @paths = sockets.paths(pid)
    end

    def parent = Procfs.parent(pid)
    def inspect = "#<#{self.class} #{pid}>"

    # Connects and hangs up. Raises Unreachable, with the reason, if the process does not listen.
    def probe
      Connection.new(pid, @paths).close
    rescue Backlog
      nil
    end

    def reachable?
      probe
      true
    rescue Unreachable
      false
    end

    # The facts of a snapshot, plus live_bytes, live_blocks, bytes_allocated and bytes_freed. It is cheap.
    def status = Snapshot::Facts.new(ask("status"))

    # These need the process to run Ruby code. If it is too busy, they still answer, and yield a warning.

    def gc_stat(&) = Snapshot::Facts.new(ask("gc_stat", "its GC statistics are as of the last GC", &)).gc
    def memory(&) = Snapshot.new(ask("memory", "its objects and compiled code are not measured", &))

    # With `gc: :if_enabled`, here and in a scan, no GC runs while the program has disabled it.
    def snapshot(gc: false, &block) = Snapshot.new(snapshot_bytes(gc: gc, &block))

    def snapshot_bytes(gc: false, &block)
      ask(gc ? "snapshot gc#{condition(gc)}" : "snapshot", "there was no GC, and garbage is counted too", &block)
    end

    # The bytes that Leaks.new takes.
    def scan(peek: false, force: false, gc: true, &block)
      request = ["leaks", ("peek" if peek), ("force" if force)].compact.join(" ")
      ask("#{request}#{condition(gc)}", "there was no GC, and garbage may hide lost blocks", &block)
    end

    # Has the process look more closely for a few seconds, at some cost.
    def focus(start: false) = ask(start ? "focus start" : "focus").then { nil }

    def reset = ask("reset").then { nil }
    def stop = ask("stop").then { nil }

    private

    def condition(gc) = (IF_ENABLED if gc == :if_enabled)

    def ask(request, consequence = nil, &)
      body, was_busy = Connection.new(pid, @paths).ask(request)
      yield "process #{pid} #{BUSY}, so #{consequence}." if was_busy && block_given?
      body
    rescue Older
      request.end_with?(IF_ENABLED) ? ask(request.delete_suffix(IF_ENABLED), consequence, &) : raise
    end

    # One request to one process, and its answer. docs/formats.md describes the protocol.
    class Connection
      # In seconds. A stopped or frozen process accepts the connection and never answers.
      TIMEOUT = 15
      LONG_TIMEOUT = 330
      LONG_WORK = /\A(?:leaks|heap)/
      LONGEST_HEAD = 512
      UNKNOWN = "that is no request"

      def initialize(pid, paths = Sockets.new.paths(pid))
        @pid = pid
        @timeout = TIMEOUT
        @errors = []
        @socket = paths.lazy.filter_map { |path| connect(path) }.first || refused
      end

      def close = @socket.close

      # Returns the body, and whether Ruby was too busy to do its part.
      def ask(request)
        head, body = start(request)
        length = body_length(head)
        body << read while body.bytesize < length
        [body, head.end_with?(" busy")] #: [String, bool]
      ensure
        close
      end

      private

      def unreachable(why, error = Unreachable) = raise(error, "process #{@pid} #{why}")

      # Checks the peer's pid, because any user could have made a socket with that name.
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

      def refused
        unreachable("does not exist. `mwrap ps` lists those that can be asked.") unless Procfs.exist?(@pid)
        unreachable("belongs to another user. Ask as that user, or as root.") if @errors.any?(Errno::EACCES)
        unreachable("takes no more connections. It may be stopped.", Backlog) if @errors.any?(Errno::EAGAIN)
        unreachable("is not listening. Start it with `mwrap COMMAND`, or with MWRAP=1 if its Gemfile requires " \
                    "mwrap/auto, or use `mwrap attach #{@pid}`.")
      end

      # Sends the request. Returns the answer's first line, and as much of its body as came with it.
      def start(request)
        @timeout = LONG_TIMEOUT if LONG_WORK.match?(request)
        send_line(request)
        bytes = "".b
        bytes << read until bytes.include?("\n") || bytes.size > LONGEST_HEAD
        head, _, body = bytes.partition("\n")
        [head, body]
      end

      # The process may have sent a refusal and hung up already. The refusal can still be read.
      def send_line(line)
        @socket.write("#{line}\n")
      rescue Errno::EPIPE, Errno::ECONNRESET
        nil
      end

      def body_length(head)
        refused_with(head.delete_prefix("error ")) if head.start_with?("error ")
        length = head[/\Aok (\d{1,18})(?: |\z)/, 1] || unreachable("gave an answer that this mwrap cannot read.")
        length.to_i.tap do |bytes|
          unreachable("gave an answer of over 512 MiB. Use a smaller --stack.") if bytes > Snapshot::Sections::MAX_BYTES
        end
      end

      def refused_with(reason)
        unreachable("answers: #{Terminal.escape(reason)}", reason.start_with?(UNKNOWN) ? Older : Unreachable)
      end

      def read
        unreachable("gave no answer in #{@timeout} s. It may be stopped.") unless @socket.wait_readable(@timeout)
        @socket.readpartial(1 << 20)
      rescue EOFError, SystemCallError
        unreachable("ended, or hung up, before its answer was whole.")
      end
    end

    # Finds control sockets through /proc, so that it does not matter which folder or container they are in.
    class Sockets
      LISTENER = %r{^\h+: \h+ \h+ 00010000 \h+ \h+ +\d+ (/.*/mwrap-\d+/(\d+)-\d+\.sock)$}n

      def initialize
        @listeners = {}
      end

      # The paths at which the process's socket may be reachable from here.
      def paths(pid)
        own_pid = Procfs.inner_pid(pid).to_s
        found = listeners(pid).filter_map { |path, owner| path if owner == own_pid }
        found.sort.reverse.flat_map { |path| [path, Procfs.rooted(pid, path)] }
      end

      private

      # Processes in one network namespace share the table, which has one inode, so it is read only once.
      def listeners(pid)
        table = Procfs.path(pid, "net/unix")
        @listeners[File.stat(table).ino] ||= File.binread(table).scan(LISTENER)
      rescue SystemCallError
        []
      end
    end
  end
end
