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
        @lines = {} #: Hash[Snapshot, Lines]
        @lines.compare_by_identity
      end

      # The most that Ruby lets pile up in malloc. Sweeping is lazy, so young garbage may reach twice its limit.
      def most_allowed = young_limit + @gc.fetch(:oldmalloc_increase_bytes_limit, 0)

      # The line, tag and bytes of the most garbage that a full GC freed and Ruby had not counted, or nil.
      # A GC that does not tell its limits may well have counted it.
      def unreported
        return unless @gc.key?(:malloc_increase_bytes_limit)

        @subject.collections.filter_map { unreported_in(_1.fetch(0), _1.fetch(1)) }.max_by(&:last)
      end

      # The same, of all that has survived no GC, in a process that has disabled it and seldom runs one.
      def while_disabled
        return if @subject.exited? || @subject.snapshot.facts.number("gc_disabled").zero?
        return if @subject.change("gc.count") >= @subject.series.readings.size

        piling_up || @subject.collections.filter_map { unproven(_1.fetch(0), _1.fetch(1)) }.max_by(&:last)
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
      def in_blocks(sum) = sum ? sum.live_bytes - sum.nonresident_bytes : 0
      def outside_heap(sum) = sum ? in_blocks(sum) + sum.mapped_bytes : 0

      # As a cache that evicts does.
      def makes_old_garbage?
        before, after = @subject.collections.last
        return true unless before && after

        Tally.total(before.contents, min_age: 1).live_bytes - Tally.total(after.contents, min_age: 2).live_bytes >
          LEAST_OLD_BYTES
      end

      def unreported_in(before, after)
        least = least(before)
        excess = excess(before, after)
        return if excess < least

        needed = needed_at_once(before, after)
        key, bytes = freed(before, after).to_h { |line, all| [line, all - needed.fetch(line, 0)] }.max_by(&:last)
        return unless key && bytes && [bytes, excess - needed.values.sum].min >= least

        found(before, key, bytes)
      end

      def unproven(before, after)
        bytes = unproven_by_key(before, after)
        key, = bytes.max_by(&:last)
        found(before, key, bytes.values.sum) if key && bytes.values.sum >= least(before)
      end

      # If no GC ran at all. What was there before may be data that was loaded once, so the gain decides.
      def piling_up
        first = @subject.collections.dig(0, 1)
        return unless first && @subject.change("gc.count").zero?

        after = unproven_by_key(@subject.snapshot, @subject.snapshot)
        gains = gains(unproven_by_key(first, first), after)
        return if gains.values.sum < [@subject.least_gain, LEAST_OLD_BYTES].max

        key = gains.keys.max_by { gains.fetch(_1) }.to_s
        found(@subject.snapshot, key, after.fetch(key) + gains.except(key).values.sum)
      end

      def gains(before, after) = after.to_h { |key, bytes| [key, bytes - before.fetch(key, 0)] }.select { _2.positive? }

      def unproven_by_key(before, after)
        kept = lines(after).survivors(1)
        lines(before).sums.to_h { |key, sum| [key, sum.resident_bytes - kept[key]&.resident_bytes.to_i] }
      end

      def least(snapshot) = [LEAST_BYTES, (snapshot.rss * LEAST_SHARE).to_i].max
      def excess(before, after) = outside_heap(before.total) - outside_heap(after.total) - counted(before)
      def lines(snapshot) = @lines[snapshot] ||= @subject.lines_of(snapshot)

      def freed(before, after)
        lines(before).sums.to_h { |key, sum| [key, outside_heap(sum) - outside_heap(lines(after).sums[key])] }
      end

      # The garbage of each key that was in use during an earlier GC. Ruby starts its counts again at a GC, so it may
      # well have known of this memory. If one run held most of it at once, it is what that spike has left.
      def needed_at_once(before, after)
        kept = lines(after).survivors(1 + after.gc.fetch(:count, 0) - before.gc.fetch(:count, 0))
        old = lines(before).survivors(1).to_h { |key, sum| [key, in_blocks(sum) - in_blocks(kept[key])] }
        old.select { |key, bytes| bytes > LEAST_OLD_BYTES && of_one_run?(found(before, key, bytes).first, bytes) }
      end

      def of_one_run?(line, bytes)
        @subject.tagged_runs.any? { |row| row.location == line && row.peak_bytes * 2 >= bytes }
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

      # Blocks have no stacks by default, so a gem's line is traced to the application by the samples of a run.
      def found(snapshot, key, bytes)
        line = lines(snapshot).line(key)
        tag = tag_of(snapshot, key)
        return [line, tag, bytes] if lines(snapshot).app?(line)

        run = @subject.tagged_runs.find { |row| row.tag == tag && row.innermost == line }
        [run&.location || line, tag, bytes]
      end

      def tag_of(snapshot, key)
        lines = lines(snapshot)
        sums = Tally.new.add(snapshot.contents) { |site| [lines.tag(site)] if lines.key(site) == key }.sums
        sums.max_by { |_, sum| sum.memory_bytes }&.first&.first
      end
    end
  end
end
