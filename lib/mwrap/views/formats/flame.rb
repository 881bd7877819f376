# frozen_string_literal: true

require_relative "../../snapshot/frames"
require_relative "../../support/extension"

module Mwrap
  module Formats
    # The tree of memory for the HTML flame graph. If it is too big for a page, the lightest
    # frames are merged into their callers, so that the totals stay right.
    class Flame
      MAX_NODES = 50_000
      MAX_MERGED_LINES = 2000
      OTHER_LINES = Frame.new("(other lines)").freeze
      # In place of a caller's index: the line is the outermost frame, or its stack was too light to keep.
      NO_CALLER = -1
      CALLERS_LEFT_OUT = -2

      def initialize(report)
        rows = report.stack_rows
        @tree = report.tree
        # The nodes that hold memory themselves. By node, their own bytes, and their rows if those are not all blocks.
        @holders = []
        @bytes = Array.new(@tree.size, 0)
        @mixed = {}
        rows.each { |row| hold(Integer(row.key), row) }
        @weights = weigh
        @too_light = @weights.drop(1).max(MAX_NODES + 1).fetch(MAX_NODES, 0)
      end

      def cut? = @too_light.positive?

      # The block gives a frame's name.
      def to_h(&)
        @names = {}
        @names.compare_by_identity
        @is_ruby = @tree.frames.map { |frame| ruby?(frame) }
        # For each node of the tree, the index of the page's node that it is, or was merged into.
        @indexes = Array.new(@tree.size, NO_CALLER)
        { nodes: nodes, lines: lines, names: @names.keys.map(&) }
      end

      private

      def hold(node, row)
        bytes = row.memory_bytes
        return if bytes.zero? || node.zero?

        @holders << node
        @bytes[node] = bytes
        @mixed[node] = row if bytes != row.live_bytes
      end

      # Each node's bytes of either sign, with those of all its callees.
      def weigh
        weights = Array.new(@tree.size, 0)
        @holders.each { |node| weights[node] = @bytes[node].abs }
        Native.add_to_callers(@tree.callers, weights)
      end

      def frame(node) = @tree.frames[@tree.frame_of(node)]
      def name_index(frame) = @names[frame] ||= @names.size

      # An outermost frame has no caller to merge into, so it stays.
      def kept?(node) = @weights[node] > (@tree.caller_of(node).zero? ? 0 : @too_light)

      def nodes
        nodes = [] #: Array[Array[Integer]]
        1.upto(@tree.size - 1) do |node|
          outer = @indexes[node] = @indexes[@tree.caller_of(node)]
          next unless kept?(node)

          @indexes[node] = nodes.size
          nodes << [outer, name_index(frame(node)), 0]
        end
        @holders.each { |holder| add(nodes[@indexes[holder]], holder) }
        nodes
      end

      # A node is its caller, its name and its own bytes. If those are not all blocks, its objects and mappings follow.
      def add(node, holder)
        node[2] += @bytes[holder]
        row = @mixed[holder] or return

        node[3, 2] = [node[3].to_i + row.object_bytes, node[4].to_i + row.mapped_bytes]
      end

      # Where the inverted graph's stacks start. Each entry has the form of a node, and is an allocating line.
      def lines
        entries = {} #: Hash[Integer, Array[Integer]]
        holders_by_line.each_with_index do |holders, rank|
          own = nil #: Integer?
          holders.each do |holder|
            node = line_node(holder)
            outer = caller_index(node)
            is_named = outer != CALLERS_LEFT_OUT || rank < MAX_MERGED_LINES
            name = is_named ? own ||= name_index(line_frame(holders)) : name_index(OTHER_LINES)
            add(entries[(outer << 30) | name] ||= [outer, name, 0], holder)
          end
        end
        entries.values
      end

      def caller_index(node) = kept?(node) ? @indexes[@tree.caller_of(node)] : CALLERS_LEFT_OUT

      # Grouped by `path:line`, with the heaviest line first.
      def holders_by_line
        numbers = {} #: Hash[String?, Integer]
        keys = @tree.frames.map { |frame| numbers[line_key(frame)] ||= numbers.size }
        lines = @holders.group_by { |holder| keys[@tree.frame_of(line_node(holder))] }
        lines.values.sort_by { |holders| -holders.sum { |holder| @bytes[holder].abs } }
      end

      # As in `--by line`: the innermost Ruby frame, not the C functions that it called. With none, the innermost frame.
      def line_node(innermost)
        node = innermost
        node = @tree.caller_of(node) until node.zero? || @is_ruby[@tree.frame_of(node)]
        node.zero? ? innermost : node
      end

      def ruby?(frame) = !frame.file.nil? && frame.object.nil?
      def line_key(frame) = ruby?(frame) ? frame.source : frame.label

      # One line can have several labels: in a block, outside it, and with no method for objects that have no stack.
      def line_frame(holders)
        nodes = holders.map { |holder| line_node(holder) }
        named = nodes.select { |node| frame(node).name }
        frame((named.empty? ? nodes : named).max_by { |node| @weights[node] }.to_i)
      end
    end
  end
end
