# frozen_string_literal: true

module Mwrap
  class Memory
    # Divides the RSS. Each part is in bytes that are resident, and together they make the whole.
    class Parts
      LABELS = {
        live: "live malloc",
        overhead: "malloc's headers and rounding",
        kept: "freed, but kept by the allocator",
        heap_used: "Ruby's heap pages: used slots",
        heap_empty: "Ruby's heap pages: empty slots",
        jit: "JIT code",
        stacks: "stacks",
        mapped: "other anonymous mappings",
        files: "files, with their static data",
        mwrap: "mwrap itself",
        unexplained: "unexplained"
      }.freeze

      def self.explained_share(parts) = 1 - parts.fetch(:unexplained).fdiv([parts.values.sum, 1].max)

      def initialize(record, gc_stat)
        @record = record
        @gc = gc_stat
      end

      def to_h
        whole = %i[jit stacks mapped files mwrap].to_h { |name| [name, @record[name.name]] }
        known = malloc.merge(heap, whole)
        known.merge(unexplained: @record["rss"] - known.values.sum)
      end

      private

      # Estimates, and blocks that were made during the reading, can exceed what the allocator has.
      def malloc
        live = [@record["live"], @record["malloc"]].min
        overhead = [@record["rounding"], @record["malloc"] - live].min
        { live: live, overhead: overhead, kept: @record["malloc"] - live - overhead }
      end

      def heap
        pages = @record["heap_pages"]
        used = (@record.key?("used_slots") ? @record["used_slots"] : (pages * used_share).round).clamp(0, pages)
        { heap_used: used, heap_empty: pages - used }
      end

      # GC.stat counts slots whatever their size, and from 3.4 leaves out those of wholly empty pages.
      def used_share
        slots, pages = @gc.values_at(:heap_available_slots, :heap_allocated_pages).map(&:to_i)
        return 1.0 unless slots&.positive? && pages&.positive?

        @gc.fetch(:heap_live_slots, slots).fdiv(slots) * (pages - @gc.fetch(:heap_empty_pages, 0)).fdiv(pages)
      end
    end
  end
end
