# frozen_string_literal: true

require_relative "view"

module Mwrap
  module Heap
    # Why one object, or a class's instances, are alive: paths from roots, and what refers to them.
    class Reasons < View
      ADDRESS = /\A0x\h{1,16}\z/i
      MOST_ROWS = 1000

      def initialize(dump, target, limit:)
        dump.need_roots
        @is_class = !ADDRESS.match?(target)
        node = @is_class ? instance_of(dump, target) : object_at(dump, target)
        paths = dump.graph.sum_by_path(node.number, @is_class)
        super(path_rows(dump, paths), dump.notes, limit || 10)
        @referrers = referrer_rows(dump, dump.graph.sum_referrers(node.number, @is_class))
        @totals = totals(node, paths)
      end

      def to_h = @totals.merge(super, referrers: @referrers)

      private

      def totals(node, paths)
        totals = { class: node.label, count: paths.sum { _1[1] }, bytes: paths.sum { _1[2] } }
        return totals if @is_class

        totals.merge(address: node.address, retained_bytes: node.retained_bytes, location: node.location)
      end

      def object_at(dump, address)
        dump.node(dump.graph.find(address.hex) || raise(Dump::Invalid, "#{dump.name} has no object at #{address}."))
      end

      def instance_of(dump, target)
        name = Snapshot::Facts.text(target).delete_prefix("::")
        nodes = dump.sum_objects.map(&:node)
        nodes.find { |node| node.label == name } or
          raise Dump::Invalid, "#{dump.name} has no instance of #{name}. #{suggestion(nodes.map(&:label), name)}"
      end

      def suggestion(labels, name)
        near = labels.select { |label| label.downcase.include?(name.downcase) }.min_by(3, &:size)
        near.any? ? "It has #{near.join(", ")}." : "`mwrap heap histo` lists its classes."
      end

      def largest(dump, sums, at) = dump.sums(sums.max_by(MOST_ROWS) { |sum| [sum[at], -sum[0]] })

      def path_rows(dump, sums)
        largest(dump, sums, 1).map do |sum|
          { count: sum.objects, bytes: sum.bytes, address: sum.node.address, path: sum.node.path }
        end
      end

      def referrer_rows(dump, sums)
        largest(dump, sums, 2).map do |sum|
          { referrer: sum.node.step, count: sum.objects, references: sum.bytes,
            address: (sum.node.address unless sum.node.root?) }
        end
      end

      def heading
        return "#{count(@totals[:count])} of #{@totals[:class]}, #{size(@totals[:bytes])}" if @is_class

        "#{@totals[:class]} #{@totals[:address]}: #{size(@totals[:bytes])}, and retains " \
          "#{size(@totals[:retained_bytes])}#{"; made at #{@totals[:location]}" if @totals[:location]}"
      end

      def hints
        return [] unless rows.any? { |row| row[:path].first&.start_with?("root machine_context") }

        ["Only a machine stack holds some of these. That may be a stale word, and no fault of the program."]
      end

      def tables(width) = [path_table(width), (@referrers.empty? ? ["Nothing refers to it."] : referrer_table(width))]

      def path_table(width)
        table(rows, ["count", "bytes", "shortest path from a root"], width) do |row|
          path = row[:path].empty? ? "no path: garbage, or held by what the dump leaves out" : row[:path].join(ARROW)
          [[count(row[:count]), size(row[:bytes])], path, ("such as #{row[:address]}" if @is_class)]
        end
      end

      def referrer_table(width)
        table(@referrers, ["references", "objects", "referred to by"], width) do |row|
          [[count(row[:references]), count(row[:count])],
           [row[:referrer], row[:address]].compact.join(row[:count] > 1 ? ", such as " : " ")]
        end
      end
    end
  end
end
