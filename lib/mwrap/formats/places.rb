# frozen_string_literal: true

require_relative "labels"
require_relative "stack"

module Mwrap
  module Formats
    # Describes where a row's blocks were made, in lines for a table.
    class Places
      SOURCE_ROWS = 5

      def initialize(snapshots)
        @labels = Labels.new(snapshots)
        @titles = snapshots.to_h { |snapshot| [Report::Grouping.process(snapshot.facts), snapshot.title] }
        @paths = Report::Paths.new(snapshots.fetch(0).facts.libraries)
      end

      # The first few rows also get their source line.
      def describe(row, by, index, room)
        return stack(row.frames, room) if by == :stack

        location = row.location
        return [@labels.keep_start("#{location} #{@titles[location]}", room)] if by == :process
        return [@labels.keep_start(location, room)] if by == :tag || location.end_with?(")")

        source = index < SOURCE_ROWS ? @labels.source(location).to_s : ""
        [@labels.path(location, room), ("  #{@labels.keep_start(source, room - 2)}" unless source.empty?)].compact
      end

      # Where a row grows most, without what the row says itself. A path is never wrapped.
      def origin(origin, by, location, room)
        whose = whose(origin, by)
        place = ("at #{@labels.path(origin.line, room - 3)}" unless by == :stack || origin.line == location)
        return [] if whose.empty? && !place

        whole = "grows most #{[*whose, *place].join(", ")}"
        return [whole] if Labels.width(whole) <= room

        [*Terminal.wrap("grows most #{whose.join(", ")}".strip, room), place].compact
      end

      def stack(frames, room) = Stack.new(frames, @labels, @paths).lines(room)

      private

      def whose(origin, by)
        [("in process #{origin.pid}" if @titles.size > 1 && by != :process),
         ("under #{Terminal.escape(origin.tag.to_s)}" if origin.tag && by != :tag)].compact
      end
    end
  end
end
