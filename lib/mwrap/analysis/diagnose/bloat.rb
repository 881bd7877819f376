# frozen_string_literal: true

require_relative "garbage"
require_relative "peaks"

module Mwrap
  class Diagnosis
    # The findings of one process that need no growth: memory that it holds and does not use.
    class Bloat
      # Without stacks a gem's line stands for all its callers, so it must have more.
      GEM_COPY_SHARE = 0.25
      UNCOLLECTED = "Garbage holds memory that gives Ruby no reason to collect. A GC freed it."
      DISABLED = "The program has disabled the GC. This much, at this line and others, has survived none. It may be " \
                 "garbage or a leak."
      UNSHARED = "Workers copied the pages of data that their master had loaded."

      def initialize(subject)
        @subject = subject
        @garbage = Garbage.new(subject)
        @while_disabled = @garbage.while_disabled
        @before, latest = subject.undisturbed
        @memory = Memory.find(@before)
        freed = [@before.memory_bytes - subject.snapshot.memory_bytes, 0].max
        @peaks = Peaks.new(subject, @garbage, [unused(@memory) + freed, unused(Memory.find(latest))].max)
      end

      # Garbage has a peak too, and both leave free memory behind. Those are then no further findings.
      def findings
        garbage = uncollected
        causes = garbage + @peaks.tagged.reject { |spike| spike.location == garbage.first&.location }
        fragments = fragmentation((garbage.any? ? causes : causes + @peaks.untagged).sum(&:bytes))
        causes += @peaks.untagged(pinned: fragments.empty?) if garbage.empty?
        (causes + fragments + unshared).each { |one| one.pids = [@subject.pid] }
      end

      def bytes_while_disabled = @while_disabled&.last || 0

      private

      def unused(memory) = memory ? memory.parts.values_at(:kept, :unknown, :heap_empty).compact.sum : 0

      def uncollected
        [garbage(@while_disabled, DISABLED, Advice::DISABLED, estimated: true) ||
          garbage(@garbage.unreported, UNCOLLECTED, Advice::UNCOLLECTED, estimated: @before.sampled?)].compact
      end

      def garbage(found, summary, advice, estimated:)
        location, tag, bytes = found
        Finding.new(:uncollected, bytes, location:, tag:, summary:, advice:, estimated:) if bytes
      end

      def fragmentation(explained)
        memory = @memory
        return [] unless memory&.verdict

        bytes = memory.parts.fetch(memory.fragmentation? ? :kept : :heap_empty)
        spare = bytes - (2 * explained) - @garbage.room_needed(memory)
        return [] if spare < [Memory::Verdict::LEAST_BYTES, bytes / 4].max

        [Finding.new(:fragmentation, bytes, location: @peaks.line_behind(bytes), summary: memory.explanation,
                                            advice: memory.advice.join(" "))]
      end

      def unshared
        @memory&.sharing&.culprits.to_a.filter_map do |line|
          next unless @subject.lines.app?(line.location) || line.copied_bytes >= @before.rss * GEM_COPY_SHARE

          Finding.new(:unshared, line.copied_bytes, location: @subject.lines.line(line.location), summary: UNSHARED,
                                                    advice: Memory::Sharing::ADVICE.join(" "))
        end
      end
    end
  end
end
