# frozen_string_literal: true

require_relative "handovers"
require_relative "reading"
require_relative "trend"

module Mwrap
  module Growth
    # One process's readings over time. It chooses which of a row's sizes its Trend is judged by.
    class Series
      # A row must change by this share of the RSS to be a finding.
      LEAST_SHARE = 0.001
      JIT_WORK_FACTOR = 4

      attr_reader :readings

      # Of a list with an entry for each reading. The middle one is in it.
      def self.later_half(list) = list.drop((list.size - 1) / 2)

      # The readings come oldest first. Of two in the same millisecond, only the later is kept. With `ended`, the last
      # was taken at exit.
      def initialize(readings, ended: false)
        @readings = readings.chunk(&:time).map { |_, same| same.fetch(-1) }
        # The reading at exit follows a full GC and so is lower than the rest. It is used only if there are few.
        @judged = ended && @readings.size > 4 ? @readings.take(@readings.size - 1) : @readings
        @work = work_of(@judged)
        @after_majors = @readings.each_index.select { |at| after_major?(at) }
        @waiting = []
      end

      def times = @readings.map(&:time)
      def rss = @readings.map(&:rss)
      def totals = @readings.map { |reading| reading.facts.fetch("memory") }
      def keys = @readings.flat_map { |reading| reading.bytes.keys }.uniq - [Reading::TOTAL]
      def bytes(key) = @readings.map { |reading| reading[key] }
      def seconds = (@readings.fetch(-1).time - @readings.fetch(0).time) / 1000.0
      def ends = [@judged.fetch(0), @judged.fetch(-1)]
      def least = @least ||= [(@judged.fetch(-1).rss * LEAST_SHARE).to_i, Reading::LEAST_BYTES].max

      # From the first reading to the last. A Trend counts the bytes as it judged them.
      def gain(key, trend = nil)
        first = @readings.fetch(0)
        last = @readings.fetch(-1)
        trend ? trend.gain(key, first, last) : last[key] - first[key]
      end

      # The keys whose Trend was asked for, and that need more major GCs to be judged.
      attr_reader :waiting

      # For how long no major GC has run, if that is most of the time.
      def seconds_without_major
        since = @readings.fetch(@after_majors.last || 0).time
        (@readings.fetch(-1).time - since).fdiv(1000).then { |quiet| quiet if quiet > seconds / 2 }
      end

      # For how long the process has been idle at the end.
      def idle_seconds = (@judged.fetch(-1).time - @judged.fetch(-1 - idle_readings).time) / 1000.0
      def idle_readings = Trend.busy(@work).last&.then { |at, _| @work.size - at } || 0

      # How far a row, or all together, have risen above all that they held in the first third. What an idle
      # process made after its last GC is young until it next collects, and is no rise then.
      def late_gain(key = nil)
        late = @judged.last(@judged.size > 4 ? 2 : 1).map { key ? _1.resident(key) : _1.facts.fetch("rows") }
        early = @judged.first([@judged.size / 3, 1].max)
        late.min.to_i - early.map { key ? _1.resident(key) + _1.young_bytes(key) : _1.facts.fetch("rows") }.max.to_i
      end

      # Nil if there is too little to go by.
      def trend(key)
        return if @judged.size < 2
        return flat if @judged.all? { |reading| reading[key] < least }

        (evicts?(key) ? settled_trend(key) : judge(@judged, steadiest(key), @work))&.then { or_handed_over(key, _1) }
      end

      def trend_without_objects(key) = or_handed_over(key, judge(@judged, steadiest(key).map(&:without_objects), @work))

      private

      def flat = @flat ||= Trend.new(@judged.map(&:time), [0])

      def or_handed_over(key, own)
        sizes = Handovers.new(@judged, least).sizes(key) if own.judged? && own.bytes_per_hour.zero?
        (sizes && filling(@judged, sizes, @work)) || own
      end

      # A JIT that is compiling calls malloc for gigabytes, beside which steady traffic would look idle. So such an
      # interval counts for little more than a busy one's objects do.
      def work_of(readings)
        ends = 1...readings.size
        objects = ends.map { |at| readings.fetch(at).object_work_since(readings.fetch(at - 1)) }.max(3).last.to_i
        ends.map do |at|
          work = readings.fetch(at).work_since(readings.fetch(at - 1))
          objects.positive? && compiled?(readings, at) ? [work, objects * JIT_WORK_FACTOR].min : work
        end
      end

      def compiled?(readings, at) = readings.fetch(at).parts["jit"].to_i > readings.fetch(at - 1).parts["jit"].to_i
      def after_major?(at) = at.positive? && @readings.fetch(at).last_major != @readings.fetch(at - 1).last_major

      # The objects' error must not hide growth of the rest, which may be known exactly.
      def judge(readings, sizes, work)
        whole = trend_of(readings, sizes, work)
        without_objects = sizes.map(&:without_objects)
        whole = trend_of(readings, without_objects, work) if whole.bytes_per_hour.zero? && without_objects != sizes
        (hidden_growth(readings, sizes, work) if whole.bytes_per_hour.zero? && whole.judged?) || whole
      end

      def hidden_growth(readings, sizes, work) = filling(readings, sizes, work) || objects_alone(readings, sizes, work)

      # Blocks must not hide the objects' growth, unless they fell by much of it. A table that has just doubled is not
      # among a GC's survivors.
      def objects_alone(readings, sizes, work)
        gain = sizes.fetch(-1).object_bytes - sizes.fetch(0).object_bytes
        return unless gain.positive? && (sizes.fetch(-1).bytes - sizes.fetch(0).bytes) * 4 >= gain * 3

        trend_of(readings, sizes.map(&:objects), work).then { |trend| trend if trend.bytes_per_hour.positive? }
      end

      # A large buffer or table keeps its size between doublings, and only its resident part grows.
      def filling(readings, sizes, work)
        return if sizes.all? { |size| size.nonresident_bytes.zero? }

        resident = sizes.map(&:resident)
        trend = trend_of(readings, resident, work, Filling)
        trend if trend.bytes_per_hour.positive? && raised_rss?(readings, resident)
      end

      # New blocks in pages that were used before also look like filling.
      def raised_rss?(readings, sizes)
        later_gain(readings.map(&:rss)) * 2 >= later_gain(sizes.map(&:bytes))
      end

      def later_gain(bytes) = bytes.fetch(-1) - Series.later_half(bytes).fetch(0)

      def trend_of(readings, sizes, work, kind = Trend)
        kind.new(readings.map(&:time), sizes.map(&:bytes), least: least, variances: sizes.map(&:variance), work: work)
      end

      def steadiest(key)
        sizes = @judged.map { |reading| reading.sizes(key) }
        return sizes.map(&:aged) if blocks_die?(key, sizes)

        garbage?(key, &:bytes) ? sizes.map { |size| size.all.with_objects_of(size.aged) } : sizes.map(&:all)
      end

      def blocks_die?(key, sizes) = garbage?(key, &:bytes_without_objects) || none_survives?(sizes)

      # Garbage may keep step with the readings, and so never be seen to fall.
      def none_survives?(sizes)
        aged = sizes.drop(1).map { |size| size.aged.bytes }
        gcs = ends.last.facts.fetch("gcs") - ends.first.facts.fetch("gcs")
        gcs >= [sizes.size * 3 / 4, 4].max && aged.max.to_i - aged.min.to_i < least && young_died?(sizes)
      end

      # The GCs may all have run before the row grew, as while a program boots. They then say nothing of it.
      def young_died?(sizes)
        tested = @judged.count { _1.facts.fetch("gcs") + Reading::SURVIVOR_AGE <= ends.last.facts.fetch("gcs") }
        young = sizes.map { |size| size.all.bytes - size.aged.bytes }
        young.first(tested).max.to_i * 4 >= young.max.to_i
      end

      # Whether the bytes that the block gives come and go, so that what survives a GC is the steadier figure. That
      # one rises only at a GC, so it is no use for blocks that merely share a line with dying objects.
      def garbage?(key, &)
        sizes = @readings.map { |reading| reading.sizes(key) }
        sizes.any? { |size| size.aged.bytes.positive? } && sizes.map(&:all).map(&).then { |bytes| bytes != bytes.sort }
      end

      # What a cache evicts is old, so it stays until a major GC, and piles up between them as a leak does.
      def evicts?(key)
        freed = @after_majors.sum do |at|
          [@readings.fetch(at - 1).sizes(key).aged.bytes - @readings.fetch(at).sizes(key).settled.bytes, 0].max
        end
        values = bytes(key)
        freed >= [least, (values.max.to_i - values.min.to_i) / 10].max
      end

      # Judges only what each major GC left. Two of those can show that a row is flat, but not that it grows.
      def settled_trend(key)
        readings = settled_readings
        trend = judge(readings, readings.map { |reading| reading.sizes(key).settled }, work_of(readings))
        return trend if @judged.size == 2
        return trend.judged? ? trend : flat if conclusive?(trend, key)

        @waiting << key
        nil
      end

      def conclusive?(trend, key) = trend.bytes_per_hour.positive? ? trend.judged? : !rises_unchecked?(key)

      # Whether few major GCs ran, and the row is now well above what it has been or what they left.
      def rises_unchecked?(key)
        settled = settled_readings.map { |reading| reading.sizes(key).settled.bytes }
        return false unless seconds_without_major || settled.size < 4

        values = bytes(key)
        above?(values.last(2), values.first(@after_majors.fetch(-1))) || above?(settled.pop(1), settled)
      end

      def above?(later, earlier) = later.max.to_i > (earlier.max.to_i * 1.2) + least

      def settled_readings
        readings = @after_majors.map { |at| @readings.fetch(at) }
        readings.size < 3 || readings.size == @readings.size - 1 ? [@readings.fetch(0), *readings] : readings
      end
    end
  end
end
