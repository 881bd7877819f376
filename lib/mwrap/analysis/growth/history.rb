# frozen_string_literal: true

require_relative "series"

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

      # The block takes a snapshot, and returns its Reading.
      def series
        readings = [] #: Array[Reading]
        each { |snapshot| readings << yield(snapshot) }
        Series.new(readings, ended: newest.facts.at_exit?)
      end

      private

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
  end
end
