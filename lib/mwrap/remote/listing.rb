# frozen_string_literal: true

require_relative "../formats/columns"
require_relative "../formats/labels"
require_relative "../formats/units"

module Mwrap
  class Remote
    # What `mwrap ps` prints: processes and their totals, each below its parent.
    class Listing
      include Formats

      # All are asked at once, so that a stopped process costs this many seconds and no more.
      PATIENCE = 5
      NONE = "No process is listening. Start one with `mwrap COMMAND`, or use `mwrap attach PID`."
      SILENT = "gives no answer. It may be stopped."
      FIGURES = %w[rss live_bytes live_blocks bytes_allocated bytes_freed started].freeze

      # The block is told when GC statistics are not fresh.
      def initialize(remotes, gc_stat: false, &on_warning)
        @gc_stat = gc_stat
        deadline = now + (gc_stat ? Connection::PATIENCE : PATIENCE)
        asking = remotes.to_h { |remote| [remote, Thread.new { answer(remote, &on_warning) }] }
        @processes = asking.filter_map do |remote, thread|
          answer = thread.join([deadline - now, 0].max) ? thread.value : { error: SILENT }
          parent = remote.parent
          { pid: remote.pid, parent: parent, **answer } if parent
        end
      end

      def to_h = { processes: @processes }

      def to_s(width:)
        return Terminal.paragraphs([Terminal.wrap(NONE, width)]) if @processes.empty?

        estimates = [("~ is an estimate, from samples." if @processes.any? { |process| process[:estimated] })].compact
        Terminal.paragraphs([table(width), @gc_stat ? gc_table(width) : [], estimates])
      end

      private

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

      def answer(remote, &)
        facts = remote.status
        { title: facts.text("title"), ruby: facts.text("ruby"),
          **FIGURES.to_h { |key| [key.to_sym, facts.number(key)] },
          estimated: facts.number("sample").positive?, late: facts.number("late").positive?,
          gc: @gc_stat ? remote.gc_stat(&) : facts.gc }
      rescue Error => e
        { error: e.message.delete_prefix("process #{remote.pid} ") }
      end

      def table(width)
        pids = @processes.map { |process| process[:pid] }
        tree = @processes.reject { |process| pids.include?(process[:parent]) }.flat_map { |root| branch(root, 0) }
        rows = tree.map { |process, _| [process[:pid].to_s, process[:parent].to_s, *figures(process)] }
        Columns.new(%w[pid parent RSS live blocks tracked], rows, width).lines("command") do |index, room|
          process, depth = tree.fetch(index)
          [Labels.cut("#{"  " * depth}#{process[:title] || "(#{process[:error]})"}", room)]
        end
      end

      def branch(process, depth)
        children = @processes.select { |other| other[:parent] == process[:pid] }
        [[process, depth], *children.flat_map { |child| branch(child, depth + 1) }]
      end

      def figures(process)
        return ["-"] * 4 if process[:error]

        mark = process[:estimated] ? "~" : ""
        [Units.bytes(process[:rss]), mark + Units.bytes(process[:live_bytes]),
         mark + Units.count(process[:live_blocks]), Units.time(Time.now.to_f - Integer(process[:started]).fdiv(1000))]
      end

      def gc_table(width)
        stats = @processes.to_h { |process| [process[:pid].to_s, process[:gc]] }.compact
        keys = stats.values.flat_map(&:keys).uniq
        return [] if keys.empty?

        rows = keys.map { |key| stats.values.map { |stat| count(stat[key]) } }
        Columns.new(stats.keys, rows, width).lines("GC.stat") { |index, _| [Terminal.escape(keys.fetch(index).to_s)] }
      end

      def count(number) = number ? Units.count(number) : "-"
    end
  end
end
