# frozen_string_literal: true

require_relative "../../processes/remote"
require_relative "text"

module Mwrap
  module Text
    # What `mwrap ps` prints: processes and their totals, each below its parent.
    class ListingView
      def initialize(listing, width:)
        @processes = listing.processes
        @gc_stat = listing.gc_stat
        @width = width
      end

      def to_s
        return Terminal.paragraphs([Terminal.wrap(Remote::NONE, @width)]) if @processes.empty?

        estimates = [("~ is an estimate, from samples." if @processes.any? { |process| process[:estimated] })].compact
        Terminal.paragraphs([table, @gc_stat ? gc_table : [], estimates])
      end

      private

      def table
        pids = @processes.map { |process| process[:pid] }
        tree = @processes.reject { |process| pids.include?(process[:parent]) }.flat_map { |root| branch(root, 0) }
        rows = tree.map { |process, _| [process[:pid].to_s, process[:parent].to_s, *figures(process)] }
        Columns.new(%w[pid parent RSS live blocks tracked], rows, @width).lines("command") do |index, room|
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

      def gc_table
        stats = @processes.to_h { |process| [process[:pid].to_s, process[:gc]] }.compact
        keys = stats.values.flat_map(&:keys).uniq
        return [] if keys.empty?

        rows = keys.map { |key| stats.values.map { |stat| count(stat[key]) } }
        Columns.new(stats.keys, rows, @width).lines("GC.stat") { |index, _| [Terminal.escape(keys.fetch(index).to_s)] }
      end

      def count(number) = number ? Units.count(number) : "-"
    end
  end
end
