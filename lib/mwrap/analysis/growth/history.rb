# frozen_string_literal: true

require_relative "trend"

module Mwrap
  module Growth
    # One process's snapshots. Older files are loaded one at a time, since there may be hundreds.
    class History
      attr_reader :newest

      # `older` holds snapshots or paths. The block loads a path, or returns nil if it cannot.
      def initialize(newest, older = [], watched: false, &loader)
        @newest = newest
        @older = older
        @watched = watched
        @loader = loader
      end

      def older? = @older.any?
      def watched? = @watched

      # A watch has only a few snapshots, with little garbage in them, so it is judged by Rise and not by Trend.
      def series = Series.new(@watched ? Rise : Trend)

      # Yields the oldest first. A bad file is dropped, so that it is reported only once.
      def each
        @older = @older.select do |older|
          snapshot = older.is_a?(String) ? @loader&.call(older) : older
          yield snapshot if snapshot
          snapshot
        end
        yield newest
      end
    end

    # One process's live bytes over time, by row.
    class Series
      attr_reader :times, :rss, :totals

      def initialize(judge)
        @judge = judge
        @times = []
        @rss = []
        @totals = []
        @bytes = {}
        @ended = false
      end

      # Snapshots must come oldest first. Of two in the same millisecond, only the later is kept.
      def add(facts, live)
        index = @times.last == facts.number("time") ? @times.size - 1 : @times.size
        @bytes.each_value { |values| values[index] = 0 }
        @times[index] = facts.number("time")
        @ended = facts.text("occasion") == "exit"
        @rss[index] = facts.number("rss")
        @totals[index] = live.values.sum
        live.each { |key, bytes| (@bytes[key] ||= Array.new(index, 0))[index] = bytes }
      end

      def keys = @bytes.keys
      def bytes(key) = @bytes[key] || Array.new(@times.size, 0)
      def gain(key) = bytes(key).then { |values| values.fetch(-1) - values.fetch(0) }
      def seconds = (@times.fetch(-1) - @times.fetch(0)) / 1000.0

      # The snapshot at exit follows a full GC and so is lower than the rest. It is used only if there are few.
      def trend(key)
        count = @ended && @times.size > 4 ? @times.size - 1 : @times.size
        @judge.new(@times.first(count), bytes(key).first(count)) if count > 1
      end
    end

    # One process's earlier readings for /growth, and the present one. They are spaced by work (bytes allocated) and not
    # by time, so that reloading the page of an idle process changes nothing.
    class Baselines
      MOST = 12
      MOST_SITES = 1000
      # These two are shares of all the work since the first reading.
      LEAST_STEP = 0.05
      LEAST_WINDOW = 0.1

      # `sizes` has the live bytes of the largest sites. No other site had more than `floor`.
      class Reading
        attr_reader :time, :work, :allocated, :floor, :sizes

        def self.valid?(fields)
          fields.is_a?(Array) && fields.size == 5 && fields.first(4).all?(Integer) && fields.last.is_a?(Hash) &&
            fields.last.values.all?(Integer)
        end

        def initialize(fields)
          @time, @work, @allocated, @floor, @sizes = fields
        end

        def [](site) = sizes.fetch(site.id, floor)
        def to_a = [time, work, allocated, floor, sizes]
      end

      attr_reader :earlier, :now

      def initialize(kept, time, allocated, sites)
        @earlier = restore(kept)
        largest = sites.max_by(MOST_SITES + 1, &:live_bytes)
        sizes = largest.first(MOST_SITES).to_h { |site| [site.id, site.live_bytes] }
        @now = Reading.new([time, work_at(allocated), allocated, largest[MOST_SITES]&.live_bytes || 0, sizes])
      end

      # The reading about halfway back, so that caches that filled at the start do not count. Nil if there is none.
      def baseline
        candidates = @earlier.drop(1).select { |reading| @now.work - reading.work > @now.work * LEAST_WINDOW }
        candidates.min_by { |reading| (reading.work - (@now.work / 2)).abs } || @earlier.first
      end

      def at(time) = @earlier.min_by { |reading| (reading.time - time).abs }
      def worth_keeping? = @earlier.empty? || @now.work - @earlier.fetch(-1).work > @now.work * LEAST_STEP

      # The readings to store. Beyond MOST, it drops the one whose removal leaves the smallest gap.
      def to_a
        all = [*@earlier, @now]
        all.delete_at(1.upto(MOST - 1).min_by { |at| all[at + 1].work - all[at - 1].work }.to_i) if all.size > MOST
        all.map(&:to_a)
      end

      private

      def restore(kept)
        whole = kept.is_a?(Array) && kept.all? { |fields| Reading.valid?(fields) }
        whole ? kept.map { |fields| Reading.new(fields) } : []
      end

      # `allocated` can fall, because Mwrap.reset sets the total back to zero.
      def work_at(allocated)
        last = @earlier.last or return 0
        last.work + (allocated >= last.allocated ? allocated - last.allocated : allocated)
      end
    end
  end
end
