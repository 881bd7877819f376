# frozen_string_literal: true

module Mwrap
  class Report
    # Where a row grows most: the process, the row's rate there, and the line and tag that lead in it.
    Origin = Struct.new(:pid, :bytes_per_hour, :line, :tag)

    # Finds the origins of the rows that grow most in one process.
    class Origins
      # `rates` has those rows' keys, with their bytes an hour in this process.
      def initialize(report, history, rates)
        @report = report
        @history = history
        @rates = rates
      end

      def to_h
        series = @history.series
        @history.each { |snapshot| series.add(snapshot.facts, live(snapshot.contents)) }
        series.keys.group_by(&:first).to_h do |key, parts|
          _, line, tag = parts.max_by { |part| growth(series, part) }
          [key, Origin.new(@history.newest.pid, @rates.fetch(key), line, tag).freeze]
        end
      end

      private

      # A row may grow steadily when none of its parts does.
      def growth(series, part) = [series.trend(part)&.bytes_per_hour.to_i, series.gain(part)]

      def live(contents)
        rows = Grouping.new(contents, @report.by, @report.tree, @report.symbolizer)
        lines = Grouping.new(contents, :line, @report.tree, @report.symbolizer)
        # @type var live: Hash[untyped, Integer]
        live = Hash.new(0)
        contents.live(@report.min_age).first.each_with_index do |bytes, site|
          next if bytes.zero? || !@rates.key?(key = rows.key(site))

          live[[key, lines.key(site), lines.tag(site)]] += bytes
        end
        live
      end
    end
  end
end
