# frozen_string_literal: true

require_relative "../memory/memory"

module Mwrap
  class Diagnosis
    # Tells the garbage that Ruby allows itself from garbage that it does not know of.
    class Garbage
      LEAST_BYTES = 8 << 20
      LEAST_SHARE = 0.1
      LEAST_OLD_BYTES = 1 << 20
      FIRST_MALLOC_LIMIT = 16 << 20

      def initialize(subject)
        @subject = subject
        @gc = subject.snapshot.gc
      end

      # The most that Ruby lets pile up in malloc. Sweeping is lazy, so young garbage may reach twice its limit.
      def most_allowed = young_limit + @gc.fetch(:oldmalloc_increase_bytes_limit, 0)

      # The line, tag and bytes of the most garbage that a full GC freed and Ruby had not counted, or nil.
      # A GC that does not tell its limits may well have counted it.
      def unreported
        return unless @gc.key?(:malloc_increase_bytes_limit)

        @subject.collections.filter_map { unreported_in(_1.fetch(0), _1.fetch(1)) }.max_by(&:last)
      end

      # The free memory that a process which is at work will fill with garbage again.
      def room_needed(memory)
        first, last = @subject.series.ends
        return memory.parts.fetch(:heap_used, 0) * 2 if !memory.fragmentation? && last.work_since(first) > LEAST_BYTES
        return 0 unless memory.fragmentation?

        [2 * last.work_since(first), makes_old_garbage? ? most_allowed : young_limit].min
      end

      private

      def young_limit = 2 * @gc.fetch(:malloc_increase_bytes_limit, 0)
      def outside_heap(sum) = sum ? sum.live_bytes + sum.mapped_bytes - sum.nonresident_bytes : 0

      # As a cache that evicts does.
      def makes_old_garbage?
        before, after = @subject.collections.last
        return true unless before && after

        Tally.total(before.contents, min_age: 1).live_bytes - Tally.total(after.contents, min_age: 2).live_bytes >
          LEAST_OLD_BYTES
      end

      def unreported_in(before, after)
        least = [LEAST_BYTES, (before.rss * LEAST_SHARE).to_i].max
        return if outside_heap(before.total) - outside_heap(after.total) - counted(before) < least

        lines = @subject.lines_of(before)
        key, bytes = freed(lines, @subject.lines_of(after)).max_by(&:last)
        [lines.line(key), tag_of(lines, before, key), bytes] if key && bytes && bytes >= least
      end

      def freed(before, after)
        before.sums.to_h { |key, sum| [key, outside_heap(sum) - outside_heap(after.sums[key])] }
      end

      def counted(snapshot)
        error = 3 * Integer.sqrt(snapshot.live_bytes * snapshot.facts.number("sample"))
        return most_allowed + error if counts_are_unsure?

        gc = snapshot.gc
        error + [gc.fetch_values(:malloc_increase_bytes, :oldmalloc_increase_bytes) { 0 }.max.to_i, most_allowed].min
      end

      # Where malloc drives the GC, only Ruby's limits are sure: the process moves on while a snapshot is made,
      # and a lazy sweep takes earlier garbage off the new count.
      def counts_are_unsure?
        before, = @subject.collections.last
        @subject.change("gc.minor_gc_count") > 1 || @gc.fetch(:malloc_increase_bytes_limit, 0) > FIRST_MALLOC_LIMIT ||
          before&.gc&.fetch(:malloc_increase_bytes, 0).to_i > LEAST_OLD_BYTES
      end

      def tag_of(lines, snapshot, key)
        sums = Tally.new.add(snapshot.contents) { |site| [lines.tag(site)] if lines.key(site) == key }.sums
        sums.max_by { |_, sum| sum.memory_bytes }&.first&.first
      end
    end
  end
end
