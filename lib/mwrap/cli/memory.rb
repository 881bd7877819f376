# frozen_string_literal: true

require_relative "../analysis/memory/memory"
require_relative "../views/text/memory"
require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "reading"

module Mwrap
  module CLI
    class MemoryCommand < Command
      include Asking
      include Printing
      include Reading

      USAGE = <<~TEXT
        Usage: mwrap memory [OPTIONS] SOURCE...

        Shows where the RSS is, and says when fragmentation is the story. A SOURCE is a snapshot, a
        folder of them as `mwrap --out DIR` writes, a core file, or the pid of a running process, which
        stands for those below it too. The newest snapshot of each process is shown. Of a folder's
        processes, the last that were alive together are shown. A core may be of any program on glibc.
      TEXT

      def initialize
        super
        @format = "text"
        @measured = []
        @limit = Text::MemoryView::LIMIT
      end

      private

      def define_flags(parser)
        define_printing_flags(parser)
        number(parser, "-n", "--limit N", "Rows of each list (default #{@limit}; 0 for all)") { |limit| @limit = limit }
        define_all_flag(parser)
        define_alone_flag(parser)
      end

      def run(sources)
        raise Failure, "no snapshot given. Try `#{name} DIR`, or see `#{name} --help`." if sources.empty?

        found = with_progress { read(sources, any_core: true) { |pid| measure(pid) } }
        warn_of_labels([found])
        snapshots = found.histories.map(&:newest)
        group = Memory::Group.new(memories(snapshots), ended: found.ended, children: children(sources))
        print_result(group) { Text::MemoryGroupView.new(group, width: width, limit: @limit) }
        0
      end

      def memories(snapshots)
        memories = snapshots.filter_map { |snapshot| snapshots.one? ? Memory.new(snapshot) : memory_of(snapshot) }
        raise Failure, "none of the #{snapshots.size} processes has a breakdown of RSS." if memories.empty?

        memories
      end

      def measure(pid) = selection([pid]).ask { |remote| remote.memory { say(_1) }.tap { @measured << remote.pid } }

      def children(sources)
        roots = sources.select { |source| Report::Sources.pid?(source) }
        pids = roots.flat_map { |root| Cluster.new(root.to_i, alone: @alone || false).pids }.uniq - @measured
        all = pids.map { |pid| Memory::Group::Child.new(pid, Terminal.utf8(Procfs.title(pid)), Procfs.rss(pid)) }
        all.select { |child| child.rss.positive? }.sort_by { |child| -child.rss }
      end

      def memory_of(snapshot)
        Memory.new(snapshot)
      rescue Memory::Missing, Snapshot::Invalid => e
        Terminal.say("skipped process #{snapshot.pid}: #{e.message}")
        nil
      end
    end
  end
end
