# frozen_string_literal: true

module Mwrap
  module Heap
    # Picks distinct causes from the dominator tree. It goes down from the roots, past each object that
    # merely holds a few large things, and stops where memory fans out into many or repeats itself.
    class Causes
      # A part is large from this share of its holder, and a holder is passed when such parts make up most of it.
      LARGE = 0.05
      MOST = 0.75
      # So many of one class, side by side or one under another, are one collection.
      COLLECTION = 3
      STEPS_AHEAD = 12
      # For each row that is wanted, so many of an object's parts are looked at.
      BREADTH = 50
      ALL = 1 << 30

      def initialize(dump)
        @graph = dump.graph
        @parts = {}
      end

      # Largest first. A limit of 0 gives all.
      def first(limit, collapse: true)
        limit = ALL if limit.zero?
        breadth = [limit * BREADTH, ALL].min
        waiting = @graph.dominated(0, breadth)
        # @type var found: Array[Node]
        found = []
        while found.size < limit && (number = waiting.shift)
          node = Node.new(@graph, number)
          is_cause, opens = collapse ? judge(node) : [!node.root?, true]
          found << node if is_cause
          enqueue(waiting, @graph.dominated(number, breadth)) if opens
        end
        found
      end

      private

      def enqueue(waiting, numbers)
        numbers.each do |number|
          bytes = @graph.retained(number)
          waiting.insert(waiting.bsearch_index { |other| @graph.retained(other) < bytes } || -1, number)
        end
      end

      def large_parts(node)
        least = [node.retained_bytes * LARGE, 1].max
        @parts[node.number] ||= @graph.dominated(node.number, (1 / LARGE).round).filter_map do |number|
          Node.new(@graph, number) if @graph.retained(number) >= least
        end
      end

      # Whether it is a cause, and whether to look at what it holds.
      def judge(node)
        return [false, true] if node.root?

        share = large_parts(node).sum(&:retained_bytes).fdiv([node.retained_bytes, 1].max)
        # A class's constants and methods have nothing to do with each other.
        return [share < 1 - MOST, share.positive?] if node.role == :module

        passed = share >= MOST && !collection?(node)
        [!passed, passed]
      end

      def collection?(node)
        return false unless node.role == :object

        side_by_side?(node) || heaviest_line(node).count { |part| part.label == node.label } >= COLLECTION
      end

      def side_by_side?(node)
        large_parts(node).select { |part| part.role == :object }.group_by(&:label).values.any? do |alike|
          alike.size >= COLLECTION && alike.sum(&:retained_bytes) >= node.retained_bytes * MOST
        end
      end

      def heaviest_line(node)
        Enumerator.produce(node) { |holder| large_parts(holder).first || raise(StopIteration) }
                  .first(STEPS_AHEAD + 1).drop(1)
      end
    end
  end
end
