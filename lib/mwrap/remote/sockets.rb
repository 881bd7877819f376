# frozen_string_literal: true

module Mwrap
  class Remote
    # Finds control sockets through /proc, so that it does not matter which folder or container they are in.
    class Sockets
      LISTENER = %r{^\h+: \h+ \h+ 00010000 \h+ \h+ +\d+ (/.*/mwrap-\d+/(\d+)-\d+\.sock)$}n

      def self.pids = Dir.children("/proc").grep(/\A\d+\z/).map(&:to_i).sort
      def self.parent(pid) = status(pid)[/^PPid:\s+(\d+)/, 1]&.to_i

      def self.descendants(pid)
        return [] unless pid.positive? # 0 is given as the parent of processes that have none

        children = pids.group_by { |other| parent(other) }
        found = children.delete(pid) || []
        found.each { |child| found.concat(children.delete(child) || []) }
        (found - [Process.pid]).sort
      end

      def self.status(pid)
        File.binread("/proc/#{pid}/status")
      rescue SystemCallError
        ""
      end

      def initialize
        @listeners = {}
      end

      # Where the process's socket may be, as seen from here.
      def paths(pid)
        own_pid = Sockets.status(pid)[/^NSpid:.*\s(\d+)$/, 1] || pid.to_s
        found = listeners(pid).filter_map { |path, owner| path if owner == own_pid }
        found.sort.reverse.flat_map { |path| [path, "/proc/#{pid}/root#{path}"] }
      end

      private

      def listeners(pid)
        @listeners[namespace(pid)] ||= File.binread("/proc/#{pid}/net/unix").scan(LISTENER)
      rescue SystemCallError
        []
      end

      def namespace(pid)
        File.stat("/proc/#{pid}/net/unix").ino
      end
    end
  end
end
