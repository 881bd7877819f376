# frozen_string_literal: true

module Mwrap
  class Report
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

      # Snapshots come oldest first. Of two in one millisecond the later is kept, as they have no slope.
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

      # The snapshot at exit follows a full GC and so is lower than the rest. It counts only if they are few.
      def trend(key)
        count = @ended && @times.size > 4 ? @times.size - 1 : @times.size
        @judge.new(@times.first(count), bytes(key).first(count)) if count > 1
      end
    end
  end
end
