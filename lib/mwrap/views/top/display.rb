# frozen_string_literal: true

require_relative "../../analysis/report/report"
require_relative "../text/held"
require_relative "../text/spikes"
require_relative "../text/text"
require_relative "monitor"
require_relative "rows"

module Mwrap
  class Top
    # What top shows at one moment: a heading, the processes, and the rows.
    class Display
      NARROW = 70
      WIDE = 100

      def initialize(monitor, state)
        @monitor = monitor
        @state = state
      end

      def members = @monitor.answering.select { |member| [nil, member.pid].include?(@state.only) }
      def rows = @rows ||= Rows.new(members, @state.by, @state.sort).to_a
      def locations = rows.map(&:location)

      def to_h
        { time: (Time.now.to_f * 1000).to_i, by: @state.by, sort: @state.sort, estimated: snapshots.any?(&:sampled?),
          objects_estimated: estimated?, **coverage.to_h, notes: notes, processes: processes,
          rows: rows.map(&:to_h), spikes: tagged_spikes.map(&:to_h) }
      end

      def spikes_page(width)
        if snapshots.empty?
          []
        else
          Text::SpikesView.new(spikes,
                               width: width).to_s.lines(chomp: true)
        end
      end

      def to_s(width:, limit:)
        Terminal.paragraphs([Terminal.wrap(heading, width), process_table(width, processes.size),
                             table(limit.zero? ? rows : rows.first(limit), width),
                             notes.flat_map { |note| Terminal.wrap(note, width) }])
      end

      # Returns the lines that fit the screen, and the index of the selected row's line.
      def fit(height, width)
        above = above(height, width)
        room = [height - above.size - 1, 1].max
        first, cursor = @state.cursor(locations).divmod(room)
        [(above + table(rows.drop(first * room).first(room), width)).first(height),
         (above.size + 1 + cursor if rows.any?)]
      end

      private

      def snapshots = members.filter_map(&:snapshot)
      def spikes = @spikes ||= Spikes.new(snapshots, @monitor.symbolizer)
      def tagged_spikes = spikes.tagged? ? spikes.rows.select(&:tag).first(Text::SpikesView::LIMIT) : []
      def estimated? = snapshots.any?(&:objects_sampled?)
      def held(sum) = Text::Held.new(sum, estimated: estimated?)
      def growing? = rows.any? { |row| row.bytes_per_hour&.positive? }

      def coverage
        @coverage ||= Growth::Coverage.new(members.select(&:judged?).filter_map(&:series), growing: growing?)
      end

      def above(height, width)
        return [heading, "", *Terminal.wrap("Waiting: #{NONE}", width)] if @monitor.members.empty?
        return [heading] if height < 10

        remarks = notes.flat_map { |note| Terminal.wrap(note, width) }.first(height / 6)
        [heading, *remarks, "", *process_table(width, height / 4), ""]
      end

      def heading
        count = @monitor.members.size
        who = @state.only ? "process #{@state.only}" : "#{count} process#{"es" if count != 1}"
        "mwrap top: #{who}, #{held(Tally.sum(rows)).cell(:memory_bytes)} of memory, sorted by #{@state.sort}, " \
          "baseline #{@monitor.baseline_time.strftime("%T")}"
      end

      def notes
        histories = snapshots.map { |snapshot| Growth::History.new(snapshot) }
        [*@monitor.members.filter_map(&:problem), *(coverage.verdict if coverage.any? && !growing?), *coverage.notes,
         largest_spike, *garbage, *Report::Notes.new(Report.new(histories)).to_a, *@monitor.symbolizer.problems].compact
      end

      def largest_spike
        runs = snapshots.flat_map { |snapshot| snapshot.runs.tagged }
        run = runs.max_by(&:peak_bytes)&.then { |largest| largest if largest.peak_bytes >= Spikes::LEAST_UNTAGGED }
        "The largest spike is ~#{Units.bytes(run.peak_bytes)}, in #{Terminal.escape(run.tag.to_s)}." if run
      end

      def garbage
        return "Garbage that waits for a GC is counted. Sorting by growth leaves it out." unless @monitor.measuring?
        return "Measuring growth..." if members.none?(&:judged?)

        @monitor.gc? ? "Change and growth are as of the last GC that top asked for." : "Garbage may pass for growth."
      end

      def processes
        @processes ||= begin
          figure = Rows::SORTS.fetch(@state.sort)
          members.filter_map { |member| process(member) }.sort_by { |process| [-process[figure].to_i, process[:pid]] }
        end
      end

      def process(member)
        snapshot = member.snapshot or return
        { pid: member.pid, title: snapshot.title, rss: snapshot.rss, **snapshot.total.held,
          change_bytes: member.changes.values.sum, bytes_per_hour: (member.rates.values.sum if member.judged?) }
      end

      def process_table(width, limit)
        shown = processes.first(limit)
        cells = shown.map do |process|
          [process[:pid].to_s, Units.bytes(process[:rss]), *process_figures(process, width)]
        end
        lines = Columns.new(["pid", "RSS", *headings(width)], cells, width).lines("command") do |index, room|
          [Text::Labels.cut(shown.fetch(index)[:title], room)]
        end
        shown.size < processes.size ? lines << "(#{processes.size - shown.size} more)" : lines
      end

      def table(shown, width)
        return [] if shown.empty?

        labels = Text::Labels.new(snapshots)
        kept = headings(width).size + (width < NARROW ? 0 : 1)
        cells = shown.map { |row| [*figures(row, row.to_h, width), row.pid.to_s].first(kept) }
        Columns.new([*headings(width), "most in"].first(kept), cells, width).lines(@state.by.name) do |index, room|
          [describe(shown.fetch(index), labels, room)]
        end
      end

      def describe(row, labels, room)
        tag = row.tag&.then { |name| Text::Labels.cut(name, room / 2) }
        left = room - Text::Labels.width(tag || Grouping::NO_TAG) - 4
        return "#{tag || Grouping::NO_TAG}  [#{place(row.line, labels, left)}]" if @state.by == :tag

        tag ? "#{place(row.line, labels, left)}  [#{tag}]" : place(row.line, labels, room)
      end

      def place(line, labels, room) = line.end_with?(")") ? Text::Labels.cut(line, room) : labels.path(line, room)
      def held_figures(width) = Text::Held::HEADINGS.keys.first(width < WIDE ? 1 : 4)
      def headings(width) = [*Text::Held::HEADINGS.fetch_values(*held_figures(width)), "change", "an hour"]

      def process_figures(process, width)
        figures(snapshots.find { |snapshot| snapshot.pid == process[:pid] }&.total || Tally::Sum.new, process, width)
      end

      def figures(sum, changes, width)
        held_figures(width).map { |figure| held(sum).cell(figure) } +
          changes.values_at(:change_bytes, :bytes_per_hour).map { |n| n ? held(sum).change(n) : "-" }
      end
    end

    # The page of one opened row: its memory by stack, by class, by tag or line, and by process.
    class Detail
      LIMIT = 10
      NO_STACKS = "No stacks were kept for blocks. To see their callers, use `mwrap --stack all` or `--sample 512k`."

      def initialize(members, by, location)
        @snapshots = members.filter_map(&:snapshot)
        @by = by
        @location = location
        @tree = CallTree.new
        @symbolizer = Symbolizer.new
      end

      def lines(width)
        return [@location, "", "Nothing is live here now."] if @snapshots.empty?

        places = Text::Places.new(@snapshots)
        tables = [:stack, :class, @by == :tag ? :line : :tag, :process].flat_map do |by|
          ["", *table(by, places, width)]
        end
        hint = Terminal.wrap(@snapshots.all? { |snapshot| snapshot.facts.text("stack") == "1" } ? NO_STACKS : "", width)
        [*places.describe(Report::Row.new(@location, @tree), @by, 0, width), *tables, "", *hint]
      end

      private

      def table(by, places, width)
        all = rows(by)
        shown = all.max_by(LIMIT, &:memory_bytes)
        cells = shown.map { |row| cells(row) }
        lines = Columns.new(%w[memory blocks objects], cells, width).lines(by.name) do |index, room|
          places.describe(shown.fetch(index), by, index, room)
        end
        all.size > LIMIT ? lines << "(#{Units.count(all.size - LIMIT)} more)" : lines
      end

      def cells(row)
        held = Text::Held.new(row, estimated: @snapshots.any?(&:objects_sampled?))
        [held.cell(:memory_bytes), Units.count(row.live_blocks), held.objects]
      end

      def rows(by)
        tally = Tally.new { |key| Report::Row.new(key, @tree) }
        @snapshots.map(&:contents).each do |contents|
          own = Grouping.new(contents, @by, @tree, @symbolizer)
          parts = Grouping.new(contents, by, @tree, @symbolizer)
          tally.add(contents) { |site| parts.key(site) if own.key(site) == @location }
        end
        tally.sums.values
      end
    end
  end
end
