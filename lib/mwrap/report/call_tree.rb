# frozen_string_literal: true

module Mwrap
  class Report
    # The stacks of any number of snapshots, in one tree: stacks that read the same are one node.
    # Node 0 is the root, and a caller always comes before what it calls.
    class CallTree
      attr_reader :frames

      def initialize
        @frames = []
        @frame_numbers = {}
        @callers = [0]
        @node_frames = [0]
        @nodes = {}
      end

      def size = @callers.size
      def caller_of(node) = @callers[node]
      def frame_of(node) = @node_frames[node]
      def number(frame) = @frame_numbers[frame.label] ||= (@frames << frame).size - 1
      def add(outer, frame) = child(outer, number(frame))

      def child(outer, frame_number)
        @nodes[(outer << 30) | frame_number] ||= begin
          @node_frames << frame_number
          (@callers << outer).size - 1
        end
      end

      # Innermost first.
      def stack(node)
        # @type var stack: Array[Frame]
        stack = []
        until node.zero?
          stack << @frames[@node_frames[node]]
          node = @callers[node]
        end
        stack
      end

      def inspect = "#<#{self.class} #{size} nodes>"
    end
  end
end
