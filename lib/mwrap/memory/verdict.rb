# frozen_string_literal: true

require_relative "../formats/units"

module Mwrap
  class Memory
    # Whether memory that nothing uses is the story of a process's RSS, and what to try if it is.
    class Verdict
      # Any Ruby lets this much garbage gather between collections, and then frees it at once.
      LEAST_BYTES = 16 << 20
      LEAST_SHARE = 0.25
      STANDARD_ERRORS = 3

      TO_TRY = {
        "glibc" => ["Set MALLOC_ARENA_MAX=2, if the program has threads.",
                    "Call malloc_trim(0) after big jobs, or Process.warmup (Ruby 3.3+) after booting.",
                    "Set MALLOC_MMAP_THRESHOLD_=131072, so that large blocks always go back to the kernel.",
                    "Use jemalloc: LD_PRELOAD=libjemalloc.so.2."],
        "jemalloc" => ["Set MALLOC_CONF=background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0.",
                       "Add narenas:2 to MALLOC_CONF, if the program has threads."],
        "tcmalloc" => ["Set TCMALLOC_RELEASE_RATE=10, or TCMALLOC_AGGRESSIVE_DECOMMIT=true.",
                       "Call MallocExtension_ReleaseFreeMemory() after big jobs."],
        "mimalloc" => ["Set MIMALLOC_PURGE_DELAY=0, or before version 2.1 MIMALLOC_DECOMMIT_DELAY=0.",
                       "Call mi_collect(true) after big jobs."]
      }.freeze
      FOR_OTHER_ALLOCATORS = ["See whether the allocator has a setting that returns memory sooner."].freeze
      FOR_HUGE_PAGES = "Turn transparent huge pages off for the process: one live block can pin a whole one."
      FOR_ANY = "Work in smaller batches: it is the peak that stays resident."
      FOR_HEAP = ["Call GC.compact after big jobs, or set GC.auto_compact = true.",
                  "Lower RUBY_GC_HEAP_FREE_SLOTS_MAX_RATIO, so that Ruby releases empty pages sooner.", FOR_ANY].freeze

      def initialize(record, parts, facts)
        @record = record
        @parts = parts
        @facts = facts
      end

      # After a late start, older blocks would pass for freed ones.
      def name
        return if @facts.number("late").positive?
        return :fragmentation if story?(@parts.fetch(:kept) - doubt)

        :sparse_heap if story?(@parts.fetch(:heap_empty))
      end

      def explanation
        case name
        when :fragmentation
          "This is fragmentation: #{amount(:kept)} has been freed, but the allocator keeps it. " \
          "Live blocks take #{Formats::Units.bytes(@parts.fetch(:live))}."
        when :sparse_heap
          "Ruby's heap is sparse: #{amount(:heap_empty)} is empty slots, in pages that Ruby has not released."
        end
      end

      def advice
        return name == :sparse_heap ? FOR_HEAP : [] unless name == :fragmentation

        [*TO_TRY.fetch(@record.allocator, FOR_OTHER_ALLOCATORS),
         (FOR_HUGE_PAGES if @record["huge"] > @parts.fetch(:kept) / 2), FOR_ANY].compact
      end

      def to_h = { verdict: name, explanation: explanation, advice: advice }

      private

      # Without mwrap, the process would not have mwrap's part.
      def story?(unused)
        rss = @record["rss"] - @parts.fetch(:mwrap)
        unused >= LEAST_BYTES && unused >= rss * LEAST_SHARE && unused >= largest_in_use
      end

      def largest_in_use = @parts.except(:kept, :heap_empty, :mwrap, :files).values.max.to_i

      # Live blocks that the ledger lacks look like freed ones.
      def doubt
        sample = @facts.number("sample")
        @facts.number("dropped_bytes") + (STANDARD_ERRORS * Integer.sqrt(sample * (@parts.fetch(:live) + sample)))
      end

      def amount(part)
        "#{Formats::Units.bytes(@parts.fetch(part))}, or #{100 * @parts.fetch(part) / @record["rss"]}% of the RSS,"
      end
    end
  end
end
