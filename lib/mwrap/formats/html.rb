# frozen_string_literal: true

require_relative "flame"
require_relative "labels"

module Mwrap
  module Formats
    # Gathers what the HTML page shows.
    class Html
      MAX_ROWS = 2000

      def initialize(report, notes: [])
        @report = report
        @notes = notes
        @labels = Labels.new(report.snapshots)
      end

      def write(io)
        require_relative "../html"
        io << Mwrap::Html.render(to_h)
      end

      def to_h
        flame = Flame.new(@report)
        { title: @report.snapshots.fetch(0).title, notes: notes(flame), diff: @report.diff?,
          estimated: @report.estimated?, by: @report.by.to_s, processes: processes, timeline: timeline,
          rows: rows.map { |row| shortened(row.to_h) }, flame: graph(flame.to_h) }
      end

      private

      def shortened(row) = row.merge(location: @labels.shorten_all(row.fetch(:location)))
      def timeline = @report.timeline&.then { |all| all.merge(growers: all.fetch(:growers).map { shortened(_1) }) }
      def graph(flame) = flame.merge(names: flame.fetch(:names).map { |name| @labels.shorten_all(name) })

      def notes(flame)
        count = @report.rows.size
        [*(@notes | @report.notes),
         ("The table has the #{MAX_ROWS} largest of #{count} rows. JSON and CSV have all." if count > MAX_ROWS),
         ("The flame graph's smallest frames are merged into their callers." if flame.cut?)].compact
      end

      def processes
        @report.snapshots.map do |snapshot|
          { pid: snapshot.pid, title: snapshot.title, time: snapshot.facts.number("time"), rss: snapshot.rss,
            live_bytes: snapshot.live_bytes }
        end
      end

      # What shrank most matters as much as what grew most, and a small row may be the one that grows.
      def rows
        all = @report.rows
        all & (@report.growers.first(100) | all.max_by(MAX_ROWS) { |row| @report.figure(row).abs }).first(MAX_ROWS)
      end
    end
  end
end
