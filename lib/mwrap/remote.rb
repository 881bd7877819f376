# frozen_string_literal: true

require_relative "snapshot"
require_relative "remote/connection"
require_relative "remote/selection"
require_relative "remote/sockets"

module Mwrap
  # A running process that has a control socket.
  class Remote
    # The process cannot be reached, or would not answer. The message starts with its pid.
    class Unreachable < Error; end

    BUSY = "did not get to run Ruby code in time, as when a C call holds the GVL"

    attr_reader :pid

    # Every listening process that this user may ask, by pid.
    def self.all = listed.select(&:reachable?)

    # Those that seem to listen, whoever's they are. None is disturbed.
    def self.listed
      sockets = Sockets.new
      Sockets.pids.filter_map { |pid| new(pid, sockets) if sockets.paths(pid).any? }
    end

    def self.find(pid) = new(pid, Sockets.new).tap(&:status)

    # A process and the listening ones below it. It need not listen itself, if they do.
    def self.cluster(pid)
      sockets = Sockets.new
      below = Sockets.descendants(pid).map { |other| new(other, sockets) }.select(&:reachable?)
      root = new(pid, sockets)
      below.any? && !root.reachable? ? below : [root.tap(&:knock), *below]
    end

    def initialize(pid, sockets)
      @pid = pid
      @paths = sockets.paths(pid)
    end

    def parent = Sockets.parent(pid)
    def inspect = "#<#{self.class} #{pid}>"

    # Raises Unreachable, with the reason, unless the process takes a connection. It need not answer.
    def knock = Connection.new(pid, @paths).close

    def reachable?
      knock
      true
    rescue Unreachable
      false
    end

    # A snapshot's facts, with live_bytes, live_blocks, bytes_allocated and bytes_freed. It is cheap.
    def status = Snapshot::Facts.new(ask("status"))

    # Where Ruby's help is needed and does not come, these still answer, and tell the block what is missing.

    def gc_stat(&) = Snapshot::Facts.new(ask("gc_stat", "its GC statistics are as of the last GC", &)).gc
    def memory(&) = Snapshot.new(ask("memory", "its objects and compiled code are not measured", &))

    def snapshot(gc: false, &block) = Snapshot.new(snapshot_bytes(gc: gc, &block))

    def snapshot_bytes(gc: false, &block)
      ask(gc ? "snapshot gc" : "snapshot", "there was no GC, and garbage is counted too", &block)
    end

    # The bytes that Leaks.new takes.
    def scan(peek: false, &block)
      ask(peek ? "leaks peek" : "leaks", "there was no GC, and garbage may hide lost blocks", &block)
    end

    def reset = ask("reset").then { nil }
    def stop = ask("stop").then { nil }

    private

    def ask(request, consequence = nil)
      body, was_busy = Connection.new(pid, @paths).ask(request)
      yield "process #{pid} #{BUSY}, so #{consequence}." if was_busy && block_given?
      body
    end
  end
end
