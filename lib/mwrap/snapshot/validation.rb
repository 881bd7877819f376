# frozen_string_literal: true

module Mwrap
  class Snapshot
    # Checks every reference once, so that no view has to.
    class Validation
      MAX_DEPTH = 2048

      def initialize(contents)
        @contents = contents
      end

      def check
        strings = 0..@contents.string_count
        frames = 1..@contents.frame_count
        nodes = 0..@contents.node_count
        check_table("FRMS", @contents.frames, [Contents::RUBY..Contents::NOTE, strings, nil, strings])
        check_table("NODE", @contents.nodes, [nil, frames])
        check_table("SITE", @contents.sites, [frames, nodes, nodes, strings, strings, nil, nil, nil, nil, nil])
        check_table("AGES", @contents.ages, [1..@contents.site_count, nil, nil, nil])
        check_tree(@contents.nodes)
      end

      private

      def check_table(name, table, ranges)
        ranges.each_with_index do |range, column|
          next if range.nil? || within?(table, ranges.size, column, range)

          Sections.damaged("#{name} refers to something that is not there")
        end
      end

      # These two loops run once a node, and `while` is three times as fast as a block.
      def within?(table, width, column, range)
        low = range.begin
        high = range.end
        at = width + column
        size = table.size
        at += width while at < size && table[at] >= low && table[at] <= high
        at >= size
      end

      def check_tree(nodes)
        depths = Array.new(nodes.size / 2, 0)
        node = 1
        while node < depths.size
          outer = nodes[node * 2]
          Sections.damaged("a stack calls itself") if outer >= node
          depths[node] = depths[outer] + 1
          node += 1
        end
        raise Invalid, "a stack is over the limit of #{MAX_DEPTH} frames." if (depths.max || 0) > MAX_DEPTH
      end
    end
  end
end
