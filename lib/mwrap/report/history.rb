# frozen_string_literal: true

module Mwrap
  class Report
    # One process's snapshots. The older ones are loaded one at a time, since there may be hundreds.
    class History
      attr_reader :newest

      # The block loads one of the older paths, or answers nil if it cannot.
      def initialize(newest, older = [], &loader)
        @newest = newest
        @older = older
        @loader = loader
      end

      def older? = @older.any?

      # Oldest first.
      def each
        @older.each do |path|
          snapshot = @loader&.call(path)
          yield snapshot if snapshot
        end
        yield newest
      end
    end
  end
end
