# frozen_string_literal: true

module Mwrap
  module Formats
    # The tree of live bytes for the HTML flame graph. If it is too big for a page, the lightest
    # frames are merged into their callers, so that the totals stay right.
    class Flame
      MAX_NODES = 50_000

      def initialize(report)
        rows = report.stack_rows
        @tree = report.tree
        @own = Array.new(@tree.size, 0)
        rows.each { |row| @own[Integer(row.key)] += row.live_bytes }
        @weights = @own.map(&:abs)
        (@tree.size - 1).downto(1) { |node| @weights[@tree.caller_of(node)] += @weights[node] }
        @too_light = @weights.drop(1).max(MAX_NODES + 1).fetch(MAX_NODES, 0)
      end

      def cut? = @too_light.positive?

      def to_h
        # @type var names: Hash[String, Integer]
        names = {}
        # @type var nodes: Array[[Integer, Integer, Integer]]
        nodes = []
        indexes = [-1]
        1.upto(@tree.size - 1) do |node|
          outer = indexes[@tree.caller_of(node)]
          label = name(node, outer)
          nodes << [outer, names[label] ||= names.size, 0] if label
          indexes << (label ? nodes.size - 1 : outer)
          nodes[indexes[node]][2] += @own[node] unless @own[node].zero?
        end
        { names: names.keys, nodes: nodes }
      end

      private

      # An outermost frame has no caller to be merged into.
      def name(node, outer)
        @tree.frames[@tree.frame_of(node)].label if @weights[node] > (outer.negative? ? 0 : @too_light)
      end
    end
  end
end
