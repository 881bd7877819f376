# frozen_string_literal: true

require_relative "view"

module Mwrap
  module Heap
    # What machine stacks, threads and fibers refer to directly.
    class StackContents < View
      # The last is in dumps that mwrap takes, whose fork has only one thread.
      OWNERS = ["DATA VM/thread", "DATA fiber", "DATA other threads"].freeze

      def initialize(dump, limit:)
        dump.need_roots
        holders = dump.roots.select { |root| root.role == :stack_root } + threads(dump)
        rows = holders.flat_map { |holder| holder.references.uniq(&:number).filter_map { |node| row(holder, node) } }
        super(rows.sort_by { |row| [-row[:retained_bytes], row[:address]] }, dump.notes, limit)
      end

      private

      def threads(dump) = OWNERS.flat_map { dump.graph.of_kind(_1) }.map { dump.node(_1) }

      def row(holder, node)
        return if %i[absent module].include?(node.role)

        { address: node.address, class: node.label, retained_bytes: node.retained_bytes,
          holder: holder.root? ? holder.step : "#{holder.step} #{holder.address}" }
      end

      def heading = "Stacks refer to #{count(rows.uniq { |row| row[:address] }.size)} objects, classes aside."

      def tables(width)
        [table(rows, %w[retained object], width) do |row|
          [[size(row[:retained_bytes])], "#{row[:class]} #{row[:address]}, from #{row[:holder]}"]
        end]
      end
    end
  end
end
