# frozen_string_literal: true

module Mwrap
  module Web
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
          @growth ||= Growth.new(@survey, @store, by: @request.choice("by", GROUPINGS), since: @request.number("since"))
                            .tap { @survey.demand_an_answer }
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
           location(site.location, site.pid), site.tag, link(site.pid, "/growth", pid: site.pid)]
        end

        def duration(seconds)
          return "#{seconds.ceil} s" if seconds < 120

          seconds < 7200 ? "#{(seconds / 60).round} min" : "#{(seconds / 3600).round} h"
        end

        # On a scale of its own, a rise of a few bytes would look as steep as the leak.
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
