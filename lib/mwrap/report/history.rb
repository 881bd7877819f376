# frozen_string_literal: true

module Mwrap
  class Report
    # One process's snapshots. Older files are loaded one at a time, since there may be hundreds.
    class History
      attr_reader :newest

      # The block loads one of the older paths, or answers nil if it cannot.
      def initialize(newest, older = [], watched: false, &loader)
        @newest = newest
        @older = older
        @watched = watched
        @loader = loader
      end

      def older? = @older.any?
      def watched? = @watched

      # A watch is a few snapshots with little garbage in them, which calls for another judge than a long run.
      def series = Series.new(@watched ? Rise : Trend)

      # Oldest first. A bad file is tried, and so complained of, only once.
      def each
        @older = @older.select do |older|
          snapshot = older.is_a?(String) ? @loader&.call(older) : older
          yield snapshot if snapshot
          snapshot
        end
        yield newest
      end
    end
  end
end
