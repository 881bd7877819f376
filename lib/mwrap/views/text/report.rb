# frozen_string_literal: true

require_relative "../../analysis/report/report"
require_relative "held"
require_relative "hints"
require_relative "text"

module Mwrap
  module Text
    # The text of a report: a heading, the top rows, and hints on what to do next.
    class ReportView
      HEADINGS = { **Held::HEADINGS,
        live_blocks: "blocks", total_bytes: "total", allocations: "allocations", peak_bytes: "at peak",
        temporary: "temporary", gained_bytes: "gained", bytes_per_hour: "an hour", trend: "trend" }.freeze
      SIZES = HEADINGS.keys.grep(/bytes/).freeze
      WATCHED = %i[gained_bytes bytes_per_hour trend].freeze
      NARROW_TERMINAL = 70
      WIDE_TERMINAL = 110
      COLUMN_WIDTH = 10
      GROWERS = 5

      def initialize(report, limit: LIMIT, width: WIDTH)
        @report = report
        @limit = limit
        @width = width
        @places = Places.new(report.snapshots)
        rows = report.rows.reject { |row| report.figure(row).zero? }
        @itself, @rows = rows.partition { |row| itself?(row) }
      end

      def write(io) = io << to_s

      def to_s
        remarks = [*@report.notes, *Hints.new(@report, @rows.first).to_a].flat_map { |remark| wrap(remark) }
        Terminal.paragraphs([heading, table, growing, remarks])
      end

      private

      def itself?(row)
        key = row.key
        return key == Frames::RUBY_ITSELF if key.is_a?(String)

        tree = @report.tree
        tree.caller_of(key).zero? && tree.frames[tree.frame_of(key)].label == Frames::RUBY_ITSELF
      end

      def heading
        age = @report.min_age
        total = held(@report.total).to_s
        total += ", of what has outlived #{age == 1 ? "a GC" : "#{age} GCs"}" if age.positive?
        total += " (estimated)" if @report.estimated?
        [Labels.cut(subject, @width), *wrap("#{total}; #{resident}")]
      end

      def subject
        first, *others = @report.snapshots
        return "" unless first

        who = others.empty? ? "Process #{first.pid}" : "#{others.size + 1} processes"
        "#{who} at #{@report.snapshots.map(&:time).max&.strftime("%F %T %z")}: #{first.title}"
      end

      def resident
        change = @report.snapshots.sum(&:rss) - (@report.before&.sum(&:rss) || 0)
        "RSS #{Units.bytes(change, signed: @report.diff?)}"
      end

      def table
        shown = top_rows
        return wrap(nothing) if shown.empty? && @itself.empty?

        table_of(shown + @itself) + remainder(shown)
      end

      def nothing
        return "" if @report.sort == :growth

        @report.diff? ? "Nothing changed." : "No rows."
      end

      def remainder(shown)
        hidden = @rows.size - shown.size
        return [] if hidden.zero?

        bytes = Units.bytes(@rows.sum(&:memory_bytes) - shown.sum(&:memory_bytes), signed: @report.diff?)
        wrap("#{Units.count(hidden)} more rows have #{bytes}. `--limit 0` shows all.")
      end

      # In a diff, these are the largest changes of either sign, in their sorted order.
      def top_rows
        return @rows if @limit.zero? || @rows.size <= @limit
        return @rows.first(@limit) unless @report.figure(@rows.fetch(-1)).negative?

        @rows & @rows.max_by(@limit) { |row| @report.figure(row).abs }
      end

      # A second table of the growing rows, because a slow leak may be far down the table of live bytes.
      def growing
        return [] unless @report.coverage.any? && (@report.sort == :growth || @report.rows.any?(&:trend))

        growers = @report.growers.first(GROWERS)
        return verdict if growers.empty?

        @report.sort == :growth ? [] : ["Growing steadily:", *table_of(growers)]
      end

      # Two snapshots give rates and no verdict.
      def verdict = @report.rows.any? { |row| row.bytes_per_hour&.positive? } ? [] : wrap(@report.coverage.verdict)

      def table_of(rows)
        shown = columns
        cells = rows.map { |row| shown.map { |column| cell(row, column) } }
        layout = Columns.new(shown.map { |column| heading_of(column) }, cells, @width)
        layout.lines(@report.by == :line ? "location" : @report.by.name) do |index, room|
          row = rows.fetch(index)
          @places.describe(row, @report.by, index, room) + residence(row, room) + origin(row, room)
        end
      end

      def origin(row, room)
        origin = row.grows_most or return []
        @places.origin(origin, @report.by, row.location, room - 2).map { |line| "  #{line}" }
      end

      def residence(row, room)
        return [] unless row.partly_resident?

        ["  #{Labels.cut("#{Units.bytes(row.nonresident_bytes, signed: @report.diff?)} is not resident", room - 2)}"]
      end

      # The kinds of memory that any row has. With blocks alone, the sum needs no parts.
      def parts
        @parts ||= Tally::Sum::PARTS.select do |part|
          part == :live_bytes || @report.rows.any? { |row| row.public_send(part) != 0 }
        end
      end

      def heading_of(column) = column == :live_bytes && parts.one? ? "live" : HEADINGS.fetch(column)

      def columns
        sorted = Report::SORTS.fetch(@report.sort)
        shown = if parts.one?
                  parts
                else
                  [:memory_bytes, *parts].first(@width < NARROW_TERMINAL ? 1 : 4)
                end
        shown += counts unless @report.watched?
        shown |= [sorted] unless sorted == :memory_bytes
        return (shown - WATCHED) + WATCHED if @report.watched?

        @report.history? ? shown | %i[bytes_per_hour trend] : shown
      end

      def counts
        room = @width - (parts.one? ? 0 : parts.size * COLUMN_WIDTH)
        return [] if parts.size > 1 && room < NARROW_TERMINAL
        return [:live_blocks] if room < WIDE_TERMINAL || @report.by == :stack

        %i[live_blocks total_bytes allocations]
      end

      def cell(row, column)
        value = row.public_send(column)
        return value.to_s unless value.is_a?(Integer)
        return held(row).cell(column) if Held::HEADINGS.key?(column)
        return held(row).change(value) if WATCHED.include?(column)

        signed = @report.diff?
        SIZES.include?(column) ? Units.bytes(value, signed: signed) : Units.count(value, signed: signed)
      end

      def held(sum) = Held.new(sum, signed: @report.diff?, estimated: @report.objects_estimated?)
      def wrap(text) = Terminal.wrap(text, @width)
    end
  end
end
