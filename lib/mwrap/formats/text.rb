# frozen_string_literal: true

require_relative "hints"
require_relative "table"

module Mwrap
  module Formats
    # The report for people: a heading, the top rows, and what to do next.
    class Text
      LIMIT = 20
      GROWERS = 5
      WIDTH = 120

      # A limit of 0 shows every row.
      def initialize(report, limit: LIMIT, width: WIDTH)
        @report = report
        @limit = limit
        @width = width
        @labels = Labels.new(report.snapshots)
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
        return key == Report::RUBY_ITSELF if key.is_a?(String)

        tree = @report.tree
        tree.caller_of(key).zero? && tree.frames[tree.frame_of(key)].label == Report::RUBY_ITSELF
      end

      def heading
        signed = @report.diff?
        total = "#{Units.bytes(@report.live_bytes, signed: signed)} live in " \
                "#{Units.count(@report.live_blocks, signed: signed)} blocks"
        age = @report.min_age
        total += " that have outlived #{age == 1 ? "a GC" : "#{age} GCs"}" if age.positive?
        total += " (estimated)" if @report.estimated?
        [@labels.keep_start(subject, @width), *wrap("#{total}; #{resident}")]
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
        return [nothing] if shown.empty? && @itself.empty?

        Table.new(@report, shown + @itself, @width).lines + remainder(shown)
      end

      def nothing
        return "Nothing is growing steadily." if @report.sort == :growth

        @report.diff? ? "Nothing changed." : "No rows."
      end

      def remainder(shown)
        hidden = @rows.size - shown.size
        return [] if hidden.zero?

        bytes = Units.bytes(@rows.sum(&:live_bytes) - shown.sum(&:live_bytes), signed: @report.diff?)
        wrap("#{Units.count(hidden)} more rows have #{bytes} live. `--limit 0` shows all.")
      end

      # In a diff these are the largest changes either way, still in order.
      def top_rows
        return @rows if @limit.zero? || @rows.size <= @limit
        return @rows.first(@limit) unless @report.figure(@rows.fetch(-1)).negative?

        @rows & @rows.max_by(@limit) { |row| @report.figure(row).abs }
      end

      # A slow leak may be far down a table of live bytes.
      def growing
        return [] if @report.sort == :growth || @report.rows.none?(&:trend)

        growers = @report.growers.first(GROWERS)
        return ["Nothing is growing steadily."] if growers.empty?

        ["Growing steadily:", *Table.new(@report, growers, @width).lines]
      end

      def wrap(text) = Terminal.wrap(text, @width)
    end
  end
end
