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
        @tree = report.tree
        # By node: its own bytes, and those of its objects and mappings if it has any.
        @bytes = []
        @mixed = {}
        # The nodes that hold memory themselves.
        @holders = []
        report.each_stack { |node, kind, bytes| hold(node, kind, bytes) unless bytes.zero? }
        # In order, so that the tree's long arrays are read from start to end.
        @holders = @holders.reject { |node| node.zero? || @bytes[node].zero? }.sort!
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

      def hold(node, kind, bytes)
        @holders << node unless @bytes[node]
        @bytes[node] = @bytes[node].to_i + bytes
        (@mixed[node] ||= [0, 0])[kind == :object ? 0 : 1] += bytes unless kind == :malloc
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
        parts = @mixed[holder]
        return if parts.nil? || parts.all?(0)

        node[3, 2] = [node[3].to_i + parts[0], node[4].to_i + parts[1]]
      end

      # Where the inverted graph's stacks start. Each entry has the form of a node, and is an allocating line.
      def lines
        starts = @holders.map { |holder| line_node(holder) }
        by_frame = lines_by_frame(starts)
        entries = {} #: Hash[Integer, Array[Integer]]
        @holders.each_with_index do |holder, at|
          outer = caller_index(starts[at])
          frame, is_heavy = by_frame[@tree.frame_of(starts[at])]
          name = name_index(is_heavy || outer != CALLERS_LEFT_OUT ? frame : OTHER_LINES)
          add(entries[(outer << 30) | name] ||= [outer, name, 0], holder)
        end
        entries.values
      end

      def caller_index(node) = kept?(node) ? @indexes[@tree.caller_of(node)] : CALLERS_LEFT_OUT

      # By the number of each start's frame: the frame that names its `path:line`, and whether that line is heavy.
      def lines_by_frame(starts)
        bytes, weights = sum_by_frame(starts)
        lines = bytes.keys.group_by { |number| line_key(@tree.frames[number]) }.values
        by_frame = [] #: Array[[Frame, bool]]
        lines.sort_by { |numbers| -numbers.sum { bytes[_1] } }.each_with_index do |numbers, rank|
          frame = line_frame(numbers, weights)
          numbers.each { |number| by_frame[number] = [frame, rank < MAX_MERGED_LINES] }
        end
        by_frame
      end

      # The bytes that start at each frame, and the weight of its heaviest start.
      def sum_by_frame(starts)
        bytes = Hash.new(0)
        weights = Array.new(@tree.frames.size, 0)
        starts.each_with_index do |node, at|
          number = @tree.frame_of(node)
          bytes[number] += @bytes[@holders[at]].abs
          weights[number] = [weights[number], @weights[node]].max
        end
        [bytes, weights]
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
      def line_frame(numbers, weights)
        named = numbers.select { |number| @tree.frames[number].name }
        @tree.frames[(named.empty? ? numbers : named).max_by { |number| weights[number] }.to_i]
      end
    end
  end
end
