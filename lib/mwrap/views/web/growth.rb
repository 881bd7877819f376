# frozen_string_literal: true

require "json"
require_relative "../../analysis/growth/baselines"
require_relative "../../analysis/growth/coverage"
require_relative "page"
require_relative "scopes"
require_relative "site_list"

module Mwrap
  module Web
    # The sites that grow in each process, and what they have gained since its baseline. Every reading follows a full
    # GC, because only that frees what a cache has evicted.
    class GrowthTable
      MOST_ROWS = 50
      FIRST_READING = "This is the first reading of pid %s. Let it work for a while, and then reload."
      OWN_COST = "Answering these pages adds some megabytes to a worker's RSS, which are in no row. " \
                 "`mwrap serve` keeps that out of it."
      EARLY_BASELINE = "For pid %s the baseline is the first reading, so a cache that was still filling looks " \
                       "like a leak. Reload after more work."

      # One site's growth.
      class Row
        attr_reader :site, :bytes, :history, :bytes_per_hour

        def initialize(site, readings, baseline, trend)
          @site = site
          @bytes = trend.gain(site.id, baseline, readings.now)
          @since = baseline.time
          @history = readings.all.map { |reading| [reading.time, trend.bytes(site.id, reading)] }
          @bytes_per_hour = trend.bytes_per_hour
          @judged = trend.judged?
        end

        def growing? = bytes.positive? && bytes_per_hour.positive?
        def trend = (%w[plateau growing shrinking].fetch(bytes_per_hour <=> 0) if @judged)
        def seconds = (@history.fetch(-1).first - @since) / 1000.0

        def to_h
          { location: site.location, tag: (site.tag unless site.tag.empty?), pid: site.pid, growth_bytes: bytes,
            bytes_per_hour: bytes_per_hour, trend: trend, **site.held, since: @since }
        end
      end

      # `times` are those of the earlier readings, from the process that has the most. A site that was too small to be
      # in its baseline may have grown by up to `floor` more than its row says.
      attr_reader :rows, :times, :floor, :coverage

      def initialize(survey, store, by:, since:)
        @survey = survey
        @store = store
        @by = by
        @since = since
        @times = []
        @floor = 0
        @warnings = {}
        @series = []
        @rows = survey.map(gc: true) { |snapshot| read(snapshot) }.flatten.max_by(MOST_ROWS, &:bytes)
        @coverage = Growth::Coverage.new(@series, growing: @rows.any?)
        notes.each { |note| survey.note(note) }
      end

      private

      def notes
        own = OWN_COST if @coverage.unexplained? && @survey.scope.is_a?(ClusterScope)
        [*@coverage.notes, own, *@warnings.map { |text, pids| format(text, pids.join(", ")) }, @store.problem].compact
      end

      def read(snapshot)
        sites = SiteList.new(snapshot, @by, collected: true)
        readings = remember(snapshot, sites.reading)
        baseline = baseline(snapshot.pid, readings) or return []
        @series << (series = Growth::Series.new(@since ? readings.all.drop_while { _1 != baseline } : readings.spaced))
        sites.live.filter_map { |site| row(site, readings, baseline, series) }.max_by(MOST_ROWS, &:bytes)
      end

      # A baseline that the user chose asks for all that has grown since, even if it has stopped.
      def row(site, readings, baseline, series)
        trend = (series.trend(site.id) if gained?(site.id, readings.now, baseline)) or return
        row = Row.new(site, readings, baseline, trend)
        row if row.growing? || (@since && row.bytes >= series.least)
      end

      def gained?(key, now, baseline) = now[key] > baseline[key] || now.resident(key) > baseline.resident(key)

      # Serving these pages makes objects, which must not count as the work of the process that serves them.
      def remember(snapshot, reading)
        subject = "growth-#{@by}"
        reading.facts["objects_made"] = 0 if @survey.scope.is_a?(ClusterScope)
        readings = Growth::Baselines.new(@store.read(snapshot, subject), reading)
        @store.write(snapshot, subject, readings.to_a) if readings.worth_keeping? && @survey.collected?(snapshot)
        @times = readings.earlier.map(&:time) if readings.earlier.size >= @times.size
        readings
      end

      def baseline(pid, readings)
        since = @since
        chosen = since ? readings.at(since) : readings.baseline
        (@warnings[chosen ? EARLY_BASELINE : FIRST_READING] ||= []) << pid if chosen == readings.earlier.first
        @floor = [@floor, chosen.facts.fetch("floor")].max if chosen
        chosen
      end
    end

    module Pages
      # The sites that have grown most, each with its tag and its process.
      class Growing < Page
        HEADINGS = ["Growth", "In", "Per hour", "Live", *PARTS, "Readings", "Location", "Tag", "Pid"].freeze
        CURVE_WIDTH = 80
        CURVE_HEIGHT = 16

        def answer
          return super if @request.choice("format", %i[html json]) == :html

          rows = growth.rows.map(&:to_h)
          data = { answered_by: Process.pid, notes: [*@survey.notes, precision].compact, **growth.coverage.to_h,
                   rows: rows }
          [200, "application/json", JSON.generate(data)]
        end

        private

        def title = "Growth"

        def growth
          @growth ||= GrowthTable.new(@survey, @store, by: by, since: @request.number("since"))
                                 .tap { @survey.require_an_answer }
        end

        def content
          rows = growth.rows.map { |row| cells(row) }
          empty = growth.coverage.any? ? growth.coverage.verdict : "There is nothing to compare with yet."
          section("growth", "What has grown since the baseline", groupings("/growth"), baselines,
                  rows.empty? ? remark(empty) : table(HEADINGS, rows),
                  remark("Each visit takes a reading of each process after a full GC, so garbage is not counted. ",
                         precision))
        end

        def precision
          return if growth.floor.zero?

          "Readings keep only the largest sites, so growth may be up to #{bytes(growth.floor)} more than is shown."
        end

        def baselines
          choices = growth.times.map { |time| [" · ", choice(Time.at(time / 1000).utc.strftime("%b %-d %T"), time)] }
          remark("Baseline (UTC): ", choice("about halfway back", nil), choices) if choices.any?
        end

        def choice(text, since)
          return element(:b, text) if since == @request.number("since")

          link(text, "/growth", since: since, by: @request["by"])
        end

        def cells(row)
          site = row.site
          held = Text::Held.new(site, estimated: site.estimated)
          [meter(row.bytes, growth.rows.fetch(0).bytes, held.change(row.bytes)), duration(row.seconds),
           held.change(row.bytes_per_hour), *held_cells(site, site.estimated), curve(row.history),
           location(site), site.tag, narrowed(site.pid)]
        end

        def narrowed(pid) = link(pid, "/growth", pid: pid, by: @request["by"])

        def duration(seconds)
          return "#{seconds.ceil} s" if seconds < 120

          seconds < 7200 ? "#{(seconds / 60).round} min" : "#{(seconds / 3600).round} h"
        end

        # All curves share the top row's scale, or a rise of a few bytes would look as steep as the leak.
        def curve(history)
          across = scaled(history.map(&:first), CURVE_WIDTH, 1)
          down = scaled(history.map { |_, size| -size }, CURVE_HEIGHT, growth.rows.fetch(0).bytes)
          element(:svg, element(:polyline, points: across.zip(down).join(" "), class: "curve"),
                  viewBox: "-2 -2 #{CURVE_WIDTH + 4} #{CURVE_HEIGHT + 4}", class: "spark", role: "img",
                  "aria-label": history.map { |_, size| bytes(size) }.join(", "))
        end

        def scaled(values, length, least_range)
          range = [values.max.to_i - values.min.to_i, least_range].max
          values.map { |value| length - ((values.max.to_i - value) * length / range) }
        end
      end
    end
  end
end
