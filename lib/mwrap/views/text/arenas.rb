# frozen_string_literal: true

require_relative "text"

module Mwrap
  module Text
    # glibc's arenas in a core, used against free.
    class ArenasView
      HEADINGS = %w[used blocks cached free].push("at top").freeze
      FIGURES = %i[used_bytes used_blocks cached_bytes free_bytes top_bytes].freeze
      LEGEND = "These are whole chunks, resident or not. Cached ones are free, and wait in a thread's cache. " \
               "Of the free ones, those at the top are the easiest to give back."

      def initialize(core, width:, limit:)
        @core = core
        @width = width
        @limit = limit
      end

      def lines
        rows = arenas.merge("mapped chunks" => @core.mapped_chunks.values_at(*FIGURES))
        rows["all"] = sum(rows.values)
        table = Columns.new(HEADINGS, rows.values.map { |figures| cells(figures) }, @width)
        table.lines("glibc's heap") { |index, _| [rows.keys.fetch(index)] } + Terminal.wrap(LEGEND, @width)
      end

      private

      def arenas
        all = @core.arenas.sort_by { |arena| -(arena.used_bytes + arena.free_bytes) }
        shown = @limit.zero? || all.size <= @limit + 1 ? all : all.first(@limit)
        rows = shown.to_h { |arena| [name(arena), figures_of(arena)] }
        rest = all.drop(shown.size).map { |arena| figures_of(arena) }
        rest.empty? ? rows : rows.merge("#{Units.count(rest.size)} more arenas" => sum(rest))
      end

      def name(arena) = arena.address.zero? ? "main arena" : format("arena at 0x%x", arena.address)
      def figures_of(arena) = arena.to_h.values_at(*FIGURES)
      def sum(rows) = rows.transpose.map { |column| column.compact.sum }

      def cells(figures)
        figures.zip(FIGURES).map do |number, name|
          next "" unless number

          name == :used_blocks ? Units.count(number) : Units.bytes(number)
        end
      end
    end
  end
end
