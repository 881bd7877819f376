# frozen_string_literal: true

require "etc"

module Mwrap
  # What /proc and the cgroup files say about processes and memory. A pid may be :self. A process can
  # end at any moment, so most methods answer nil or empty for one that is gone.
  module Procfs
    # PF_FORKNOEXEC, among the flags in /proc/PID/stat.
    FORKED_WITHOUT_EXEC = 0x40
    CGROUP_LIMITS = %w[/sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes].freeze

    class << self
      def pids = Dir.children("/proc").grep(/\A\d+\z/).map(&:to_i).sort
      def path(pid, name) = "/proc/#{pid}/#{name}"
      def exist?(pid) = File.exist?("/proc/#{pid}")

      # How to reach, from here, a path in the process's own mount namespace.
      def rooted(pid, absolute_path) = path(pid, "root#{absolute_path}")

      # One field of /proc/PID/status, as text.
      def status(pid, field) = read(path(pid, "status"))[/^#{field}:[ \t]*(.*)/, 1]

      def title(pid) = read(path(pid, "cmdline")).tr("\0", " ").strip
      def parent(pid) = status(pid, "PPid")&.to_i
      def threads(pid) = status(pid, "Threads").to_i
      def rss(pid) = status(pid, "VmRSS").to_i * 1024
      def virtual_size(pid) = status(pid, "VmSize").to_i * 1024
      def ended?(pid) = [nil, "Z", "X"].include?(stat(pid).first)
      def stopped?(pid) = %w[T t].include?(stat(pid).first)

      # A process that is exiting loses its memory and its sockets a moment before it has ended.
      def ending?(pid) = ended?(pid) || sleep(0.2).then { ended?(pid) }

      # When it started, in milliseconds since 1970, to within a second. Nil if it has ended.
      def started(pid)
        return if ended?(pid)

        (read("/proc/stat")[/^btime (\d+)/, 1].to_i * 1000) + (stat(pid)[19].to_i * 1000 / Etc.sysconf(Etc::SC_CLK_TCK))
      end

      # The pid by which the process knows itself, which differs in a container.
      def inner_pid(pid) = status(pid, "NSpid").to_s.split.last&.to_i || pid

      # Whether the process is a fork that still runs its parent's program.
      def fork?(pid) = stat(pid)[6].to_i.anybits?(FORKED_WITHOUT_EXEC)

      # Whether it is one that mwrap has made for a scan, a dump or binutils. It shows its parent's RSS and title.
      def copy?(pid) = read(path(pid, "comm")).match?(/\Amwrap (?:scan|dump|tool)$/)

      def same_program?(pid, other)
        return true if File.identical?(path(pid, "exe"), path(other, "exe"))

        name = read(path(pid, "comm"))
        !name.empty? && name == read(path(other, "comm"))
      end

      # These two raise, so that the caller can tell a lack of permission from a process that has ended.
      def executable(pid) = File.readlink(path(pid, "exe")).b
      def maps(pid) = File.binread(path(pid, "maps"))

      def descriptors(pid)
        Dir.children(path(pid, "fd")).size
      rescue SystemCallError
        0
      end

      def mappings(pid) = read(path(pid, "maps")).count("\n")
      def most_mappings = read("/proc/sys/vm/max_map_count")[/\A\d+/]&.to_i

      # Bytes that the machine can give without swapping.
      def available_memory = read("/proc/meminfo")[/^MemAvailable:\s*(\d+)/, 1]&.then { |kib| kib.to_i * 1024 }

      # Bytes that this process's container may use, under cgroup v2 or v1.
      def cgroup_limit = CGROUP_LIMITS.filter_map { |file| read(file)[/\A\d+/]&.to_i }.min

      private

      # The fields after the command's name, which may itself contain spaces and parentheses.
      def stat(pid) = read(path(pid, "stat")).rpartition(")").last.split

      def read(file)
        File.binread(file)
      rescue SystemCallError
        ""
      end
    end
  end
end
