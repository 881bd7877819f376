# frozen_string_literal: true

require_relative "view"

module Mwrap
  module Heap
    # Objects by class, and by line, file or generation where the dump has them.
    class Histogram < View
      GROUPINGS = %w[class line file generation].freeze
      SORTS = %w[bytes count].freeze
      UNTRACED = "(not traced)"
      HOW_TO_TRACE = "Switch Ruby's allocation tracing on first: `mwrap heap trace PID on`."

      def self.key(node, by)
        case by
        when "line" then { class: node.label, location: node.location || UNTRACED }
        when "file" then { class: node.label, location: node.file || UNTRACED }
        when "generation" then { generation: node.generation }
        else { class: node.label }
        end
      end

      def self.need_origins(dump, keys, by)
        return if by == "class" || keys.any? { |key| key[:generation] || key.fetch(:location, UNTRACED) != UNTRACED }

        raise Dump::Invalid, "#{dump.name} does not say which #{by} made its objects. #{HOW_TO_TRACE}"
      end

      # A count and bytes for each key.
      def self.tally(dump, by)
        totals = Hash.new([0, 0].freeze)
        dump.sum_objects(by_origin: by != "class").each do |sum|
          key = key(sum.node, by)
          totals[key] = [totals[key].first + sum.objects, totals[key].last + sum.bytes]
        end
        totals.tap { need_origins(dump, totals.keys, by) }
      end

      def self.describe(row)
        return (row[:generation] || UNTRACED).to_s if row.key?(:generation)

        row.values_at(:class, :location).compact.join(" at ")
      end

      def self.in_order(rows, by, sort)
        return rows.sort_by { |row| row[:generation] || -1 } if by == "generation" && !sort

        rows.sort_by { |row| [-row.fetch((sort || "bytes").to_sym), -row.fetch(:count), describe(row)] }
      end

      def initialize(dump, by:, sort:, limit:)
        rows = Histogram.tally(dump, by).map { |key, (count, bytes)| key.merge(count: count, bytes: bytes) }
        super(Histogram.in_order(rows, by, sort), dump.notes, limit || (0 if by == "generation"))
        @by = by
        @heading = "#{dump.name}: #{dump.summary}"
        @totals = { objects: dump.objects, bytes: dump.bytes }
      end

      def to_h = @totals.merge(super)

      private

      attr_reader :heading

      def hints = ["`mwrap heap top` shows what keeps them alive. Kinds in parentheses are Ruby's own."]

      def tables(width)
        [table(rows, ["bytes", "count", @by], width) do |row|
          [[size(row[:bytes]), count(row[:count])], Histogram.describe(row)]
        end]
      end
    end
  end
end
