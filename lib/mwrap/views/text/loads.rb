# frozen_string_literal: true

require_relative "../../analysis/report/loads"
require_relative "text"

module Mwrap
  module Text
    # `mwrap report --by require`: the gems, and then the tree of files.
    class LoadsView
      DEEPEST_INDENT = 16

      def initialize(loads, limit: LIMIT, width: WIDTH)
        @loads = loads
        @limit = limit
        @width = width
        @labels = Labels.new([loads.snapshot])
      end

      def to_s
        heading = "Process #{@loads.snapshot.pid} keeps #{size(@loads.root.memory_bytes)} from loading files."
        Terminal.paragraphs([wrap(heading), gems, tree, @loads.notes.flat_map { |note| wrap(note) }])
      end

      private

      def wrap(text) = Terminal.wrap(text, @width)
      def size(bytes) = "~#{Units.bytes(bytes)}"

      def gems
        shown = @limit.zero? ? @loads.gems : @loads.gems.first(@limit)
        table(shown, "gem (the total includes the gems that it loaded)") { |gem, room| Labels.cut(gem.name, room) }
      end

      # A file is never larger than the one that loaded it, so the largest ones form a tree.
      def largest
        all = @loads.rows
        ranked = all.each_with_index.sort_by { |load, at| [-load.memory_bytes, at] }.map(&:first)
        @limit.zero? ? all : all & ranked.first(2 * @limit)
      end

      def tree
        shown = largest
        hidden = @loads.rows.size - shown.size
        lines = table(shown, "file, below the one that loaded it") { |load, room| indented(load, room) }
        hidden.zero? ? lines : lines << "#{Units.count(hidden)} more files. `--limit 0` shows all."
      end

      def indented(load, room)
        indent = "  " * [load.ancestors.size - 1, DEEPEST_INDENT, room / 4].min
        indent + @labels.path(load.location, room - indent.size)
      end

      def table(rows, heading)
        return [] if rows.empty?

        columns = Columns.new(%w[total own], rows.map { |row| [size(row.memory_bytes), size(row.own_bytes)] }, @width)
        columns.lines(heading) { |at, room| [yield(rows.fetch(at), room)] }
      end
    end
  end
end
