# frozen_string_literal: true

require_relative "../../support/units"
require_relative "series"

module Mwrap
  module Growth
    # What a verdict on some processes' growth could not see. It holds the rows against the RSS.
    class Coverage
      # Less than these is the usual drift of an allocator and of Ruby's heap.
      LEAST_UNEXPLAINED = 2 << 20
      LEAST_SHARE_OF_RSS = 0.01
      LEAST_SHARE_OF_RISE = 0.3
      # A change is judged in the later half, against its standard error.
      SAMPLES_NEEDED = 2 * Shape::SAMPLING_CERTAINTY.abs2
      CAUSES = {
        "kept" => "was freed, and the allocator keeps it", "overhead" => "is malloc's headers and rounding",
        "unknown" => "is free space, or blocks that mwrap did not see", "heap_empty" => "is empty slots in Ruby's heap",
        "jit" => "is code from a JIT, or for C callbacks", "stacks" => "is the stacks of threads and fibers",
        "files" => "is mapped files", "unexplained" => "was mapped where mwrap cannot see",
        "heap_used" => "is objects or garbage that sampling missed", "mapped" => "is mappings that have no site"
      }.freeze

      # `growing` says whether any row was found to grow.
      def initialize(series, growing:)
        @series = series.select { |one| one.readings.size > 1 }
        @growing = growing
      end

      def any? = @series.any?
      def rss_growth = @series.sum { |one| rise(one) }
      def unexplained_bytes = @series.sum { |one| unexplained(one) }
      def unexplained? = doubtful.any?
      def smallest_visible_bytes = [smallest_in_blocks, smallest_in_objects].max

      # `named` are the bytes of an unsteady rise that the caller tells of.
      def notes(named: 0)
        any? ? [unexplained_note, spread_note || step_note(named), waiting_note, eviction_note, idle_note].compact : []
      end

      def to_h
        return {} unless any?

        { rss_growth_bytes: rss_growth, unexplained_bytes: unexplained_bytes,
          smallest_visible_bytes: smallest_visible_bytes }
      end

      # For when no row grows.
      def verdict
        clear = !unexplained? && spread.empty? && step_note.nil? && @series.all? { |one| one.waiting.empty? }
        "#{clear ? "Nothing is growing steadily." : "No row is growing steadily, but see the notes."} #{reach}"
      end

      # How small a leak would have been seen.
      def reach
        seconds = @series.map(&:seconds).max.to_f
        blocks = smallest_in_blocks
        rate = Units.bytes((blocks * 3600 / [seconds, 0.001].max).round)
        "In #{format("%.3g", seconds).then { seconds < 120 ? "#{_1} s" : Units.time(seconds) }}, a leak of under " \
          "#{Units.bytes(blocks)} (#{rate} an hour) at one place would not show#{objects_reach}."
      end

      private

      def newest(fact) = @series.map { |one| one.readings.fetch(-1).facts.fetch(fact) }
      def smallest_in_blocks = [*@series.map(&:least), SAMPLES_NEEDED * newest("sample").max.to_i].max.to_i
      def smallest_in_objects = SAMPLES_NEEDED * newest("objects").max.to_i

      def objects_reach
        return ", nor any in Ruby's objects, which were not recorded" if newest("objects").include?(0)

        smallest = smallest_in_objects
        ", and one of under #{Units.bytes(smallest)} in Ruby's objects might not" if smallest > smallest_in_blocks
      end

      def change(series) = series.ends.then { |first, last| yield(last) - yield(first) }
      def part_change(series, part) = change(series) { |reading| reading.parts.fetch(part, 0) }
      def rise(series) = change(series, &:rss) - part_change(series, "mwrap")
      def explained(series) = [change(series) { |reading| reading.facts.fetch("explained") }, 0].max
      def unexplained(series) = [rise(series) - explained(series), 0].max

      def notable(series) = [LEAST_UNEXPLAINED, (series.ends.last.rss * LEAST_SHARE_OF_RSS).to_i].max
      def doubtful = @series.select { |one| unexplained(one) >= [notable(one), rise(one) * LEAST_SHARE_OF_RISE].max }

      def unexplained_note
        return if doubtful.empty?

        rise = doubtful.sum { |one| rise(one) }
        missing = doubtful.sum { |one| unexplained(one) }
        "The RSS rose by #{Units.bytes(rise)}, and #{Units.bytes(missing)} of that is unexplained: it is in no row. " \
          "#{cause(missing)}`mwrap memory` shows where the RSS is."
      end

      # Used slots and mappings are the cause only if they rose by more than all the rows did.
      def cause(missing)
        changes = CAUSES.keys.to_h { |part| [part, doubtful.sum { |one| part_change(one, part) }] }
        %w[heap_used mapped].each { |part| changes[part] -= doubtful.sum { |one| explained(one) } }
        part, bytes = changes.max_by(&:last)
        "Most of it #{CAUSES.fetch(part.to_s)}. " if bytes.to_i * 2 >= missing
      end

      def spread
        @spread ||= @series.filter_map do |one|
          trend = one.trend(Reading::TOTAL)
          one.waiting.delete(Reading::TOTAL)
          trend.bytes_per_hour if trend&.judged? && trend.bytes_per_hour.positive?
        end
      end

      def spread_note
        return if @growing || spread.empty?

        "All rows together grow by #{Units.bytes(spread.sum)} an hour, though no single one clearly does. " \
          "A report by file or by gem may show where."
      end

      def step_note(named = 0)
        gains = @series.filter_map { |one| one.late_gain if one.late_gain >= notable(one) }
        return if @growing || gains.sum <= named * 2

        "The rows gained #{Units.bytes(gains.sum)}, but none steadily. That may be garbage, a cache that has filled, " \
          "or a leak in bursts: watch for longer."
      end

      def waiting_note
        count = @series.flat_map(&:waiting).uniq.size
        return if count.zero?

        "#{count == 1 ? "One row has" : "#{count} rows have"} no trend: old garbage piles up there, as in a cache " \
          "that evicts, and too few major GCs ran to tell that from a leak."
      end

      def eviction_note
        quiet = @series.select { |one| one.late_gain.positive? }.filter_map(&:seconds_without_major).max
        return unless @growing && quiet && newest("last_major").any?(&:positive?)

        "No major GC ran in the last #{Units.time(quiet)}, so what a cache has evicted may pass for growth."
      end

      def idle_note
        idle = @series.map(&:idle_seconds).min.to_f
        "Little ran in the last #{Units.time(idle)}, so growth is that of the time before." if @growing && idle >= 1
      end
    end
  end
end
