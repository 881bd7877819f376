# frozen_string_literal: true

require_relative "../spikes/spikes"
require_relative "advice"
require_relative "finding"

module Mwrap
  class Diagnosis
    # The spikes of one process: of its tagged runs, and of its own peak.
    class Peaks
      LEAST_BYTES = 32 << 20
      LEAST_SHARE = 0.2
      # What made this many times its peak has done so again and again.
      REPEATS = 3
      # Survivors of this share of a line's peak are enough to pin its pages, which is fragmentation.
      PINNING_SHARE = 0.005

      # `idle` is what the process holds and does not use.
      def initialize(subject, garbage, idle)
        @subject = subject
        @garbage = garbage
        @idle = idle
        first, @latest = subject.undisturbed
        @least = [LEAST_BYTES, ((first.rss - first.facts.number("bookkeeping")) * LEAST_SHARE).to_i].max
      end

      def tagged
        rows = @subject.tagged_runs.select { |row| spike?(row) }.uniq(&:location)
        rows.map do |row|
          spike = finding(row.peak_bytes, row.location, row.tag, row.run.peak_time, alone: rows.one?)
          spike.tap { spike.advice += " #{Spikes::QUERY_CACHE}" if row.query_cache? }
        end
      end

      # `pinned` adds the lines whose survivors may be the cause of fragmentation.
      def untagged(pinned: false)
        once = gone.select { |_, sum| once?(sum) && (pinned || !pins?(sum)) }
        bytes = once.values.sum { |sum| fall(sum) }
        return [] unless bytes >= @least && stayed?(bytes)

        lines = lines_of(once)
        [finding(bytes, lines.dig(0, :location), nil, @latest.facts.number("peak_time")).tap { _1.lines = lines }]
      end

      # The line that has freed most since the process's peak, if that is a good part of these bytes.
      def line_behind(bytes)
        key, sum = gone.first
        @subject.lines.line(key) if key && sum && fall(sum) * 4 >= bytes
      end

      private

      def fall(sum) = sum.peak_bytes - sum.memory_bytes
      def stayed?(bytes) = @idle * 4 >= bytes
      def once?(sum) = sum.total_bytes < sum.peak_bytes * REPEATS
      def pins?(sum) = sum.memory_bytes >= sum.peak_bytes * PINNING_SHARE

      def lines_of(sums)
        falls = Hash.new(0) #: Hash[String, Integer]
        sums.each { |key, sum| falls[@subject.lines.line(key)] += fall(sum) }
        falls.max_by(Finding::MOST_LINES, &:last).map { |line, bytes| { location: line, bytes: bytes } }
      end

      # Each key's Sum outside any tag, with the largest fall since the peak first.
      def gone
        @gone ||= begin
          has_peak = @latest.facts.number("peak") - @subject.snapshot.memory_bytes >= LEAST_BYTES / 8
          has_peak ? @subject.lines_of(@latest).untagged_sums.sort_by { |_, sum| -fall(sum) }.to_h : {}
        end
      end

      # What is still there is growth, and a long run's peak may be only the garbage that Ruby allows itself.
      def spike?(row)
        peak = row.peak_bytes
        peak >= @least && peak - still_there(row) >= @least &&
          (row.run.allocated_bytes.to_i < peak * REPEATS || peak > @garbage.most_allowed)
      end

      def still_there(row)
        live = row.run.live_bytes
        row.running? ? live : [live, @subject.lines.sums[row.location.to_s]&.memory_bytes.to_i].min
      end

      # Nothing shows which of several spikes left the idle memory.
      def aftermath(bytes, alone)
        return ". That memory has since been returned or reused." unless stayed?(bytes)

        alone ? ", and the RSS stayed up." : ". After this spike or another, #{Units.bytes(@idle)} of RSS is unused."
      end

      def finding(bytes, location, tag, time, alone: true)
        rest = aftermath(bytes, alone)
        Finding.new(:spike, bytes, location: location, tag: tag, advice: Advice::SPIKE,
                                   during_watch: time > @subject.series.times.fetch(0),
                                   summary: "#{tag ? "One run" : "This"} needed ~#{Units.bytes(bytes)} at once#{rest}")
      end
    end
  end
end
