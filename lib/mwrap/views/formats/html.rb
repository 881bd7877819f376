# frozen_string_literal: true

require_relative "../html/html"
require_relative "../text/diagnosis"
require_relative "flame"
require_relative "stack_text"

module Mwrap
  module Formats
    # Builds the data for the HTML report, and writes the page.
    class Html
      MAX_SPIKES = 10
      MAX_ROWS = 2000
      # The length of a diff's lists of what grew and shrank most.
      CHANGES = 10

      def initialize(report, notes: [])
        @report = report
        @notes = notes
        @labels = Text::Labels.new(report.snapshots)
        @short_labels = Hash.new { |known, frame| known[frame] = @labels.short_label(frame) }
        @short_labels.compare_by_identity
      end

      def write(io)
        io << Mwrap::Html.render(to_h)
      end

      def to_h
        table = table_of(rows)
        flame = Flame.new(@report)
        { title: @report.snapshots.fetch(0).title, notes: notes(flame), diff: @report.diff?,
          estimated: @report.estimated?, objects_estimated: @report.objects_estimated?, total: @report.total.held,
          by: @report.by.to_s, processes: processes, timeline: timeline, spikes: spikes, findings: findings,
          ended: @report.ended.left_out, rows: table, flame: flame.to_h { |frame| @short_labels[frame] } }
      end

      private

      def table_of(rows)
        locations = StackText.new(@report.tree, Report::Row::ARROW) { |frame| @short_labels[frame] }
        rows.map { |row| { location: locations.of(row.key), **row.fields } }
      end

      def shortened(row) = row.merge(location: @labels.shorten_all(row.fetch(:location)))
      def timeline = @report.timeline&.then { |all| all.merge(growers: all.fetch(:growers).map { shortened(_1) }) }

      # Source lines are left out, since a report is passed around.
      def findings
        return [] if @report.diff?

        diagnosis = Diagnosis.of(@report.histories, unfinished: @report.unfinished)
        Text::Findings.new(diagnosis).entries.map { |entry| entry.to_h.except(:source) }
      end

      def spikes
        return [] if @report.diff? || !@report.spikes.tagged?

        @report.spikes.rows.first(MAX_SPIKES).map do |row|
          row.to_h.except(:lines, :stack).merge(location: @labels.shorten_all(row.location.to_s))
        end
      end

      def notes(flame)
        count = @report.rows.size
        [verdict, minimum_age, *(@notes | @report.notes),
         ("The table has the #{MAX_ROWS} largest of #{count} rows. JSON and CSV have all." if count > MAX_ROWS),
         ("The flame graph's smallest frames are merged into their callers." if flame.cut?)].compact
      end

      def verdict = (@report.coverage.verdict if @report.rows.any?(&:trend) && @report.growers.empty?)

      def minimum_age
        age = @report.min_age
        return if age.zero?

        "The minimum age is #{age}: live figures count only blocks and objects that have outlived " \
          "#{age == 1 ? "a GC" : "#{age} GCs"}. Mappings have no age, and all count."
      end

      def processes
        @report.snapshots.map do |snapshot|
          { pid: snapshot.pid, title: snapshot.title, time: snapshot.facts.number("time"), rss: snapshot.rss,
            **total(snapshot).held, ended: @report.ended.include?(snapshot) }
        end
      end

      def total(snapshot)
        @report.min_age.zero? ? snapshot.total : Tally.total(snapshot.contents, min_age: @report.min_age)
      end

      # Keeps the rows that the page lists apart, however small, and then those with the largest figure of either sign.
      def rows
        all = @report.rows
        kept = (listed_rows | all.max_by(MAX_ROWS) { |row| @report.figure(row).abs }).first(MAX_ROWS)
        keys = kept.to_h { |row| [row.key, true] }
        all.select { |row| keys[row.key] }
      end

      def listed_rows
        return @report.growers.first(100) unless @report.diff?

        @report.rows.max_by(CHANGES, &:memory_bytes) | @report.rows.min_by(CHANGES, &:memory_bytes)
      end
    end
  end
end
