# frozen_string_literal: true

require "json"
require_relative "../../analysis/growth/history"
require_relative "page"
require_relative "site_list"

module Mwrap
  module Web
    # What each site of each process has gained since its baseline. Every reading follows a full GC, because only that
    # frees what a cache has evicted, and age cannot tell such blocks from leaked ones.
    class GrowthTable
      MOST_ROWS = 50
      HOUR = 3_600_000
      FIRST_READING = "This is the first reading of pid %s. Let it work for a while, and then reload."
      EARLY_BASELINE = "For pid %s the baseline is the first reading, so a cache that was still filling looks " \
                       "like a leak. Reload after more work."

      # One site's growth.
      class Row
        attr_reader :site, :bytes, :history

        def initialize(site, readings, baseline)
          @site = site
          @bytes = site.live_bytes - baseline[site]
          @since = baseline.time
          @milliseconds = [readings.now.time - baseline.time, 1].max
          @history = readings.earlier.map { |reading| [reading.time, reading[site]] }
          @history << [readings.now.time, site.live_bytes]
        end

        def seconds = @milliseconds / 1000.0
        def bytes_per_hour = bytes * HOUR / @milliseconds

        def to_h
          { location: site.location, tag: (site.tag unless site.tag.empty?), pid: site.pid, growth_bytes: bytes,
            bytes_per_hour: bytes_per_hour, live_bytes: site.live_bytes, live_blocks: site.live_blocks, since: @since }
        end
      end

      # `times` are those of the earlier readings, from the process that has the most. A site that was too small to be
      # in its baseline may have grown by up to `floor` more than its row says.
      attr_reader :rows, :times, :floor

      def initialize(survey, store, by:, since:)
        @survey = survey
        @store = store
        @by = by
        @since = since
        @times = []
        @floor = 0
        @warnings = {}
        @rows = survey.map(gc: true) { |snapshot| read(snapshot) }.flatten.max_by(MOST_ROWS, &:bytes)
        @warnings.each { |warning, pids| survey.note(format(warning, pids.join(", "))) }
        store.problem&.then { |problem| survey.note(problem) }
      end

      private

      def read(snapshot)
        sites = SiteList.new(snapshot, @by, collected: true)
        live = sites.live
        readings = remember(snapshot, sites.all.sum(&:total_bytes), live)
        baseline = baseline(snapshot.pid, readings) or return []
        growing = live.select { |site| site.live_bytes > baseline[site] }
        growing.max_by(MOST_ROWS) { |site| site.live_bytes - baseline[site] }
               .map { |site| Row.new(site, readings, baseline) }
      end

      def remember(snapshot, allocated, sites)
        subject = "growth-#{@by}"
        stored = @store.read(snapshot, subject)
        readings = Growth::Baselines.new(stored, snapshot.facts.number("time"), allocated, sites)
        @store.write(snapshot, subject, readings.to_a) if readings.worth_keeping? && @survey.collected?(snapshot)
        @times = readings.earlier.map(&:time) if readings.earlier.size >= @times.size
        readings
      end

      def baseline(pid, readings)
        since = @since
        chosen = since ? readings.at(since) : readings.baseline
        (@warnings[chosen ? EARLY_BASELINE : FIRST_READING] ||= []) << pid if chosen == readings.earlier.first
        @floor = [@floor, chosen.floor].max if chosen
        chosen
      end
    end

    module Pages
      # The sites that have grown most, each with its tag and its process.
      class Growing < Page
        HEADINGS = ["Growth", "In", "Per hour", "Live", "Readings", "Location", "Tag", "Pid"].freeze
        CURVE_WIDTH = 80
        CURVE_HEIGHT = 16

        def answer
          return super if @request.choice("format", %i[html json]) == :html

          rows = growth.rows.map(&:to_h)
          data = { answered_by: Process.pid, notes: [*@survey.notes, precision].compact, rows: rows }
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
          empty = growth.times.empty? ? "There is nothing to compare with yet." : "No site has grown."
          section("growth", "What has grown since the baseline", baselines,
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
          [meter(row.bytes, growth.rows.fetch(0).bytes, bytes(row.bytes, signed: true)), duration(row.seconds),
           bytes(row.bytes_per_hour, signed: true), bytes(site.live_bytes), curve(row.history),
           location(site), site.tag, link(site.pid, "/growth", pid: site.pid, by: @request["by"])]
        end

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
