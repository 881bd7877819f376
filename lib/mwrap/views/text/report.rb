# frozen_string_literal: true

require_relative "../../analysis/report/report"
require_relative "text"

module Mwrap
  module Text
    # The text of a report: a heading, the top rows, and hints on what to do next.
    class ReportView
      HEADINGS = { live_bytes: "live", live_blocks: "blocks", total_bytes: "total", allocations: "allocations",
                   peak_bytes: "at peak", temporary: "temporary", gained_bytes: "gained", bytes_per_hour: "an hour",
                   trend: "trend" }.freeze
      SIZES = %i[live_bytes total_bytes peak_bytes gained_bytes bytes_per_hour].freeze
      WATCHED = %i[gained_bytes bytes_per_hour trend].freeze
      WIDE_TERMINAL = 110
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
        signed = @report.diff?
        total = "#{Units.bytes(@report.live_bytes, signed: signed)} live in " \
                "#{Units.count(@report.live_blocks, signed: signed)} blocks"
        age = @report.min_age
        total += " that have outlived #{age == 1 ? "a GC" : "#{age} GCs"}" if age.positive?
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
        return [nothing] if shown.empty? && @itself.empty?

        table_of(shown + @itself) + remainder(shown)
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

      # In a diff, these are the largest changes of either sign, in their sorted order.
      def top_rows
        return @rows if @limit.zero? || @rows.size <= @limit
        return @rows.first(@limit) unless @report.figure(@rows.fetch(-1)).negative?

        @rows & @rows.max_by(@limit) { |row| @report.figure(row).abs }
      end

      # A second table of the growing rows, because a slow leak may be far down the table of live bytes.
      def growing
        return [] if @report.sort == :growth || @report.rows.none?(&:trend)

        growers = @report.growers.first(GROWERS)
        return ["Nothing is growing steadily."] if growers.empty?

        ["Growing steadily:", *table_of(growers)]
      end

      def table_of(rows)
        shown = columns
        cells = rows.map { |row| shown.map { |column| cell(row, column) } }
        layout = Columns.new(HEADINGS.fetch_values(*shown), cells, @width)
        layout.lines(@report.by == :line ? "location" : @report.by.name) do |index, room|
          row = rows.fetch(index)
          @places.describe(row, @report.by, index, room) + origin(row, room)
        end
      end

      def origin(row, room)
        origin = row.grows_most or return []
        @places.origin(origin, @report.by, row.location, room - 2).map { |line| "  #{line}" }
      end

      def columns
        return ([:live_bytes, Report::SORTS.fetch(@report.sort)].uniq - WATCHED) + WATCHED if @report.watched?

        shown = %i[live_bytes live_blocks]
        shown += %i[total_bytes allocations] if @width >= WIDE_TERMINAL && @report.by != :stack
        shown |= [Report::SORTS.fetch(@report.sort)]
        @report.history? ? shown | %i[bytes_per_hour trend] : shown
      end

      def cell(row, column)
        value = row.public_send(column)
        return value.to_s unless value.is_a?(Integer)

        signed = @report.diff? || WATCHED.include?(column)
        SIZES.include?(column) ? Units.bytes(value, signed: signed) : Units.count(value, signed: signed)
      end

      def wrap(text) = Terminal.wrap(text, @width)
    end

    # Suggests the next step, from the top row and from what was recorded.
    class Hints
      UNRECORDED = { stack: "No stacks were kept. Record with `mwrap --stack all`.",
                     native: "No native stacks were kept. Record with `mwrap --native 32`.",
                     tag: "Nothing was tagged. Wrap work in `Mwrap.tag(name) { ... }`." }.freeze

      GARBAGE = "Some of this may be garbage that waits for a GC. With a pid, `--gc` collects it first."
      BOOT = "This includes all that was loaded at boot. `mwrap report PID --watch 10s` shows what grows."

      def initialize(report, top)
        @report = report
        @top = top
        @contents = report.snapshots.map(&:contents)
      end

      def to_a = [grouping, garbage, growth].compact

      private

      def grouping
        by = @report.by
        return line if %i[line app].include?(by)

        UNRECORDED.fetch(by) if UNRECORDED.key?(by) && !recorded?(by)
      end

      def asked? = @contents.all? { |contents| contents.facts.text("occasion") == "request" }

      def growth
        return BOOT if asked? && !@report.history? && !@report.diff?
        return unless @report.watched? && @top

        "`gained` is what was seen in #{@report.seconds.round(1)} s, and `an hour` is extrapolated from it. " \
          "A small gain may be warm-up: watch for longer."
      end

      # A snapshot does not record whether a GC preceded it. If many live bytes are of age 0, none did.
      def garbage
        return unless @report.min_age.zero? && asked?

        all, aged = [0, 1].map { |age| @contents.sum { |contents| contents.live(age).first.sum } }
        GARBAGE if aged < all * 0.9
      end

      def recorded?(by) = by == :stack ? stacks? || native? : any_site?(by)

      def any_site?(field)
        @contents.any? { |contents| (1..contents.site_count).any? { |site| contents.public_send(field, site) != 0 } }
      end

      def stacks? = @contents.any? { |contents| contents.facts.text("stack") != "1" } && any_site?(:ruby)
      def native? = any_site?(:native)

      def line
        location = @top&.location
        return unless location
        return native_code unless location.match?(/:-?\d+\z/)

        paths = Paths.new(@contents.fetch(0).facts.libraries)
        return if paths.app?(location.rpartition(":").first)

        "The top line is #{paths.gem_name(location) ? "in a gem" : "not the application's"}. #{to_callers}"
      end

      def to_callers
        return "To see what calls it, record with `mwrap --stack all`, then report `--by app`." unless stacks?

        @report.by == :app ? "`--by stack` shows its callers." : "`--by app` shows which of your lines led there."
      end

      def native_code
        step = native? ? "`--by stack` shows its C callers." : "To see its C callers, record with `mwrap --native 32`."
        "The top row has no Ruby line. #{step}"
      end
    end
  end
end
