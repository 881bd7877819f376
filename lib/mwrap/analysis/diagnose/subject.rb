# frozen_string_literal: true

require_relative "../growth/history"
require_relative "../spikes/spikes"
require_relative "lines"
require_relative "object_count"
require_relative "row"

module Mwrap
  class Diagnosis
    # What is known of one process: its newest snapshot, its rows over time, and what GCs freed.
    class Subject
      # Smaller growth is the usual warming up of caches and the JIT.
      LEAST_GAIN = 128 << 10
      LEAST_SHARE = 0.003
      # Rows that gained less are not even parts of a finding.
      LEAST_PART = 4 << 10
      MOST_PARTS = 100
      MOST_FALLEN = 10
      # Unless a row never fell, one in this many bytes of its gain must have lasted.
      LASTING_PARTS = 4

      # `collections` are pairs of snapshots, from before and after a full GC.
      attr_reader :snapshot, :series, :lines, :collections, :object_count

      # Of a folder or a watch. The snapshot at exit follows a full GC.
      def self.of(history, symbolizer, collections = [])
        last_two = [] #: Array[Snapshot]
        facts = [] #: Array[Snapshot::Facts]
        series = history.series do |snapshot|
          last_two = [*last_two.last(1), snapshot]
          facts << snapshot.facts if facts.empty? || history.watched?
          # One snapshot shows no growth, so its sites need no names.
          next Growth::Reading.of(snapshot) unless history.older?

          Lines.new(snapshot, symbolizer).reading(history.watched? ? 1 : 0)
        end
        collections = [last_two] if last_two.size > 1 && history.newest.facts.at_exit?
        new(history.newest, series, symbolizer, facts: facts, collections: collections)
      end

      # `facts` are those of each reading in a watch, and else of the first. The block gives each site's key in
      # `series`, if Lines does not.
      def initialize(snapshot, series, symbolizer, facts: [snapshot.facts], collections: [], &key)
        @snapshot = snapshot
        @series = series
        @symbolizer = symbolizer
        @lines = Lines.new(snapshot, symbolizer)
        @first = facts.fetch(0)
        @collections = collections
        @key = key || ->(site) { lines.large_key(site) }
        @object_count = ObjectCount.of(snapshot, series, facts, &@key)
      end

      def pid = snapshot.pid
      def watched? = series.readings.size > 2
      def hours = series.seconds / 3600
      def least_gain = [LEAST_GAIN, (snapshot.rss * LEAST_SHARE).to_i].max
      def lines_of(other) = other.equal?(snapshot) ? lines : Lines.new(other, @symbolizer)
      def change(fact) = snapshot.facts.number(fact) - @first.number(fact)
      def scannable? = !snapshot.sampled? && !snapshot.late? && !snapshot.why_off(:scan)
      def exited? = snapshot.facts.at_exit?
      def tagged_runs = @tagged_runs ||= Spikes.new([snapshot]).tagged_rows
      def growth = rows.sum(&:bytes_per_hour)

      # After a late start, the least that an earlier peak had left free and resident at the first reading.
      def left_by_peak
        first = series.readings.fetch(0).facts
        start = @first.number("rss_at_start").nonzero? or return 0
        untracked = first.fetch("rss") - start - @first.number("bookkeeping") - first.fetch("explained")
        [@first.number("peak") - first.fetch("memory"), untracked].min
      end

      # How many more objects there are. A watch's own GCs make objects old, but leave no garbage.
      def kept_objects = change(collections.empty? || exited? ? "gc.old_objects" : "gc.heap_live_slots")

      # The first and the last snapshot that no GC of mwrap's came just before. At exit, there is only the one.
      def undisturbed
        before = collections.filter_map { |pair| pair.first unless exited? }
        [before.first || snapshot, before.last || snapshot] #: [Snapshot, Snapshot]
      end

      # Those that grow, and the others that gained most.
      def rows
        @rows ||= begin
          all = watched? ? sites_by_key.filter_map { |key, sites| gaining_row(key, sites) } : [] #: Array[Row]
          all.select(&:steady?) | all.max_by(MOST_PARTS, &:gain)
        end
      end

      # Of those that lost most, steadily or not, the ones that have nothing new. Their gain is negative.
      def fallen_rows
        @fallen_rows ||= sites_by_key.min_by(MOST_FALLEN) { |key, _| series.gain(key) }.filter_map do |key, sites|
          next if series.gain(key) > -LEAST_PART || sites.sum { new_bytes(_1) } >= LEAST_PART

          Row.new(self, sums.slice(*sites), series.gain(key), 0, nil)
        end
      end

      # Of a live site, the bytes that were made since the first reading.
      def new_bytes(site) = [sums.fetch(site).memory_bytes - survivors.fetch(-1).fetch(site), 0].max

      # Of the row that has this site.
      def late_gain(site) = series.late_gain(@key.call(site))

      # The rows that have objects of these classes, however small they are.
      def rows_with(classes)
        sites_by_key.filter_map do |key, sites|
          row(key, sites, nil) if sites.any? { |site| classes.include?(lines.class_name(site)) }
        end
      end

      # Whether the row gained objects that lasted. Ruby's internal ones, such as call caches, own no buffers.
      def old_objects?(row)
        row.sites.any? do |site, sum|
          sum.object_bytes.positive? && lasting(site).positive? && !lines.class_name(site)&.start_with?("(")
        end
      end

      # The steady growth of all rows together, in bytes an hour.
      def total_growth = watched? ? steady(trend(Growth::Reading::TOTAL)) : 0

      # The same, of these rows alone.
      def joint_growth(rows)
        growth_of(rows.map { |row| series.bytes(@key.call(row.sites.keys.fetch(0))) }.transpose.map(&:sum))
      end

      # The resident stacks of threads and fibers at each reading, and their steady growth.
      def stack_sizes = series.readings.map { |reading| reading.parts.fetch("stacks", 0) }
      def stack_growth = watched? ? growth_of(stack_sizes) : 0

      private

      def trend(key) = (object_count || series).trend(key)
      def steady(trend) = trend&.judged? ? [trend.bytes_per_hour, 0].max : 0
      def growth_of(sizes) = steady(Growth::Trend.new(series.times, sizes, least: least_gain))
      def sums = @sums ||= Tally.new.add(snapshot.contents) { |site| site }.sums
      def sites_by_key = @sites_by_key ||= sums.keys.group_by(&@key).except(Lines::SMALL)

      def row(key, sites, trend)
        rate = steady(trend)
        gain = rate.zero? ? [series.gain(key), 1].max : (rate * hours).round
        Row.new(self, sums.slice(*sites), gain, rate, trend)
      end

      def gaining_row(key, sites)
        trend = trend(key)
        return if steady(trend).zero? && series.gain(key) < LEAST_PART

        found = row(key, sites, trend)
        found if found.mapped? || lasts?(found) || series.bytes(key).then { |sizes| sizes == sizes.sort }
      end

      # Work that is under way may happen to be larger at each reading, but none of it is from an earlier one.
      def lasts?(row) = row.filling? || row.sites.keys.sum { lasting(_1) } * LASTING_PARTS >= row.gain
      def lasting(site) = survivors.fetch(0).fetch(site) - survivors.fetch(1).fetch(site)

      # Each site's bytes that were there at the reading before the last, and at the first.
      def survivors
        @survivors ||= series.readings.values_at(-2, 0).compact.map do |reading|
          snapshot.contents.live(snapshot.gc.fetch(:count, 0) - reading.facts.fetch("gcs") + 1).first
        end
      end
    end
  end
end
