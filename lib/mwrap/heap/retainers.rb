# frozen_string_literal: true

require_relative "causes"
require_relative "view"

module Mwrap
  module Heap
    # The objects that keep most alive: what would go if each of them did.
    class Retainers < View
      def initialize(dump, collapse:, limit:)
        dump.need_roots
        super(Causes.new(dump).first(limit || LIMIT, collapse: collapse).map { |node| row(node) }, dump.notes, 0)
        @totals = { objects: dump.objects, bytes: dump.bytes, reachable_bytes: dump.node(0).retained_bytes }
        @heading = "#{dump.name}: #{dump.summary}, of which roots reach #{size(@totals.fetch(:reachable_bytes))}"
      end

      def to_h = @totals.merge(super)

      private

      attr_reader :heading

      def row(node)
        { address: node.address, class: node.label, retained_bytes: node.retained_bytes, own_bytes: node.bytes,
          path: node.path, location: node.location }
      end

      def hints = ["What several objects share is retained by none of them. `mwrap heap why DUMP CLASS` follows those."]

      def tables(width)
        [table(rows, %w[retained own object], width) do |row|
          [[size(row[:retained_bytes]), size(row[:own_bytes])],
           "#{row[:class]} #{row[:address]}#{", made at #{row[:location]}" if row[:location]}", row[:path].join(ARROW)]
        end]
      end
    end
  end
end
