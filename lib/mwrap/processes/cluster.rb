# frozen_string_literal: true

require_relative "remote"

module Mwrap
  # A process and all those below it, such as a server and its workers. Workers come and go, so each
  # call looks at /proc again.
  class Cluster
    # The cluster of the master that forked `pid`. A parent that only started the program, such as a shell
    # or systemd, is no master: its other children are unrelated. Nor is init, which adopts daemons.
    def self.around(pid)
      parent = Procfs.parent(pid).to_i
      Procfs.fork?(pid) && Procfs.same_program?(pid, parent) ? around(parent) : new(pid)
    end

    # With `alone`, the cluster is its root and nothing else.
    def initialize(root, alone: false)
      @root = root
      @alone = alone
    end

    def pids = [@root, *descendants]

    # The processes that listen, root first. Raises Remote::Unreachable, with the root's reason, if none does.
    def remotes
      sockets = Remote::Sockets.new
      below = descendants.map { |pid| Remote.new(pid, sockets) }.select(&:reachable?)
      root = Remote.new(@root, sockets)
      below.any? && !root.reachable? ? below : [root.tap(&:probe), *below]
    end

    # The same, but empty if none listens.
    def listening
      remotes
    rescue Remote::Unreachable
      []
    end

    # The pids of the root's forks and of theirs, without any that has gone on to run another program.
    def forks
      descendants.each_with_object([@root]) do |pid, found|
        found << pid if found.include?(Procfs.parent(pid).to_i) && Procfs.fork?(pid) && !Procfs.ended?(pid)
      end.drop(1)
    end

    private

    # Leaves out this process, which may itself be below the root, and mwrap's copies.
    def descendants
      return [] if @alone || !@root.positive? # /proc gives 0 as the parent of processes that have none.

      below_root.reject { |pid| pid == Process.pid || Procfs.copy?(pid) }.sort
    end

    def below_root
      children = Procfs.pids.group_by { |pid| Procfs.parent(pid) }
      found = children.delete(@root) || []
      found.each { |child| found.concat(children.delete(child) || []) }
    end
  end

  # The processes that the pids on a command line mean: each pid's cluster, or with `alone` only the pid.
  class Selection
    # The block gets a message for each process that does not answer.
    def initialize(pids, alone: false, &on_skip)
      @pids = pids
      @alone = alone
      @on_skip = on_skip
    end

    def remotes = @pids.flat_map { |pid| Cluster.new(pid, alone: @alone).remotes }.uniq(&:pid)

    # Yields each process in turn, so that no two workers pause at once. Raises only if none answers.
    def ask
      failures = [] #: Array[Remote::Unreachable]
      answers = remotes.filter_map do |remote|
        yield remote
      rescue Remote::Unreachable => e
        failures << e
        nil
      end
      raise failures.fetch(0) if answers.empty? && failures.any?

      failures.each { |failure| @on_skip.call("left out: #{failure.message}") }
      answers
    end
  end

  # This process, with the #pid and #snapshot of a Remote. It needs no control socket.
  class LocalProcess
    def pid = Process.pid

    def snapshot(gc: false)
      GC.start if gc
      Snapshot.take
    end
  end
end
