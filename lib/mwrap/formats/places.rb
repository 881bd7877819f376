# frozen_string_literal: true

require_relative "labels"

module Mwrap
  module Formats
    # Describes where a row's blocks were made, in lines for a table.
    class Places
      SOURCE_ROWS = 5
      STACK_FRAMES = 12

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

      # Where a row grows most, without what the row says itself.
      def origin(origin, by, room)
        parts = [("in process #{origin.pid}" if @titles.size > 1 && by != :process),
                 ("under #{Terminal.escape(origin.tag.to_s)}" if origin.tag && by != :tag),
                 ("at #{@labels.path(origin.line, room - 5)}" unless %i[line stack].include?(by))].compact
        parts.empty? ? [] : Terminal.wrap("grows most #{parts.join(", ")}", room - 2).map { |line| "  #{line}" }
      end

      def stack(frames, room)
        shown = shown(frames)
        frames.each_index.chunk { |at| shown.include?(at) }.flat_map do |visible, run|
          next ["  (#{run.size} more frames)"] unless visible || run.one?

          run.map { |at| at.zero? ? @labels.frame(frames[at], room) : "  #{@labels.frame(frames[at], room - 2)}" }
        end
      end

      private

      # Of a deep stack: the innermost frames, the application's own beyond them, and a thread's name.
      def shown(frames)
        all = frames.each_index.to_a
        own = all.drop(STACK_FRAMES).select { |at| !frames[at].object && @paths.app?(frames[at].file.to_s) }
        all.first(STACK_FRAMES) + own.first(STACK_FRAMES / 2) + all.last(1)
      end
    end
  end
end
