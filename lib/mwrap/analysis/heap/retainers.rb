# frozen_string_literal: true

require_relative "dump"

module Mwrap
  module Heap
    # The objects that retain the most memory, which is what would be freed if each of them were.
    class Retainers < Result
      attr_reader :title

      def initialize(dump, collapse:, limit:)
        dump.need_roots
        causes = Causes.new(dump)
        rows = causes.first(limit, collapse: collapse).map { |node| row(node) }
        all = dump.node(0)
        super(rows, dump.notes, { objects: dump.objects, bytes: dump.bytes, reachable_bytes: all.retained_bytes,
                                  native_bytes: all.native_bytes, native_note: dump.native_note,
                                  small_parts: small_parts(dump, causes) })
        @title = dump.title
      end

      private

      # A root is no object, so it has no row that would add up what it holds.
      def small_parts(dump, causes)
        least = dump.node(0).retained_bytes * Causes::LARGE
        sums = dump.roots.select(&:root?).to_h { |root| [root.step, causes.in_small_parts(root)] }
        sums.select { |_, bytes| bytes > least }
      end

      def row(node)
        { address: node.address, class: node.label, retained_bytes: node.retained_bytes, own_bytes: node.bytes,
          native_bytes: node.native_bytes, path: node.path, location: node.location }
      end
    end

    # Picks distinct causes from the dominator tree. It descends from the roots past each object that only holds a few
    # large parts, and stops where the memory fans out into many parts or repeats itself.
    class Causes
      # A part is large from this share of its holder. A holder is skipped when large parts make up MOST of it.
      LARGE = 0.05
      MOST = 0.75
      # This many objects of one class, as siblings or nested, count as one collection.
      COLLECTION = 3
      STEPS_AHEAD = 12
      # How many of an object's parts are examined for each row that is wanted.
      BREADTH = 50
      ALL = 1 << 30

      def initialize(dump)
        @graph = dump.graph
        @parts = {}
      end

      # The causes, largest first. A limit of 0 gives all.
      def first(limit, collapse: true)
        limit = ALL if limit.zero?
        breadth = [limit * BREADTH, ALL].min
        waiting = @graph.dominated(0, breadth)
        found = [] #: Array[Node]
        while found.size < limit && (number = waiting.shift)
          node = Node.new(@graph, number)
          is_cause, opens = collapse ? judge(node) : [!node.root?, true]
          found << node if is_cause
          enqueue(waiting, @graph.dominated(number, breadth)) if opens
        end
        found
      end

      def in_small_parts(node) = node.retained_bytes - large_parts(node).sum(&:retained_bytes)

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

      # Returns whether the node is a cause, and whether to descend into what it holds.
      def judge(node)
        return [false, true] if node.root?

        share = large_parts(node).sum(&:retained_bytes).fdiv([node.retained_bytes, 1].max)
        # A class's constants and methods are unrelated to each other, so its large parts are listed separately.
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

    # Why one object, or a class's instances, are alive: paths from roots, and what refers to them.
    class Reasons < Result
      ADDRESS = /\A0x\h{1,16}\z/i
      MOST_ROWS = 1000

      attr_reader :referrers

      def initialize(dump, target)
        dump.need_roots
        @is_class = !ADDRESS.match?(target)
        node = @is_class ? instance_of(dump, target) : object_at(dump, target)
        paths = dump.graph.sum_by_path(node.number, @is_class, false)
        @native = dump.graph.sum_by_path(node.number, @is_class, true).to_h { |example, _, bytes| [example, bytes] }
        super(path_rows(dump, paths), dump.notes, totals_of(node, paths).merge(native_note: dump.native_note))
        @referrers = referrer_rows(dump, dump.graph.sum_referrers(node.number, @is_class))
      end

      def of_class? = @is_class
      def to_h = super.merge(referrers: referrers)

      private

      def totals_of(node, paths)
        totals = { class: node.label, count: paths.sum { _1[1] }, bytes: paths.sum { _1[2] } }
        return totals.merge(native_bytes: @native.values.sum) if @is_class

        totals.merge(address: node.address, retained_bytes: node.retained_bytes, native_bytes: node.native_bytes,
                     location: node.location)
      end

      def object_at(dump, address)
        dump.node(dump.graph.find(address.hex) || raise(Dump::Invalid, "#{dump.name} has no object at #{address}."))
      end

      def instance_of(dump, target)
        name = Terminal.utf8(target).delete_prefix("::")
        nodes = dump.sum_objects.map(&:node)
        nodes.find { |node| node.label == name } or
          raise Dump::Invalid, "#{dump.name} has no instance of #{name}. #{suggestion(nodes.map(&:label), name)}"
      end

      def suggestion(labels, name)
        near = labels.select { |label| label.downcase.include?(name.downcase) }.min_by(3, &:size)
        near.any? ? "It has #{near.join(", ")}." : "`mwrap heap histo` lists its classes."
      end

      def largest(dump, sums) = dump.sums(sums.max_by(MOST_ROWS) { |number, count, amount| [amount, count, -number] })

      def path_rows(dump, sums)
        largest(dump, sums).map do |sum|
          { count: sum.objects, bytes: sum.bytes, native_bytes: @native.fetch(sum.node.number),
            address: sum.node.address, path: sum.node.path(variables: !@is_class) }
        end
      end

      def referrer_rows(dump, sums)
        largest(dump, sums).map do |sum|
          { referrer: sum.node.step, count: sum.objects, references: sum.bytes,
            address: (sum.node.address unless sum.node.root?) }
        end
      end
    end

    # What machine stacks, threads and fibers refer to directly.
    class StackContents < Result
      # The last kind is only in dumps that mwrap takes. It stands for the threads that the fork does not have.
      OWNERS = ["DATA VM/thread", "DATA fiber", "DATA other threads"].freeze

      def initialize(dump)
        dump.need_roots
        holders = dump.roots.select { |root| root.role == :stack_root } + threads(dump)
        rows = holders.flat_map { |holder| holder.references.uniq(&:number).filter_map { |node| row(holder, node) } }
        super(rows.sort_by { |row| [-row[:retained_bytes], row[:address]] }, dump.notes)
      end

      private

      def threads(dump) = OWNERS.flat_map { dump.graph.of_kind(_1) }.map { dump.node(_1) }

      def row(holder, node)
        return if %i[absent module].include?(node.role)

        { address: node.address, class: node.label, retained_bytes: node.retained_bytes,
          holder: holder.root? ? holder.step : "#{holder.step} #{holder.address}" }
      end
    end
  end
end
