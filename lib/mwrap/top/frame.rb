# frozen_string_literal: true

module Mwrap
  class Top
    # One moment of the view: a heading, the processes, and the rows.
    class Frame
      include Formats

      NARROW = 70

      def initialize(monitor, view)
        @monitor = monitor
        @view = view
      end

      def members = @monitor.answering.select { |member| [nil, member.pid].include?(@view.only) }
      def rows = @rows ||= Rows.new(members, @view.by, @view.sort).to_a
      def locations = rows.map(&:location)

      def to_h
        { time: (Time.now.to_f * 1000).to_i, by: @view.by, sort: @view.sort, estimated: snapshots.any?(&:sampled?),
          notes: notes, processes: processes, rows: rows.map(&:to_h) }
      end

      def to_s(width:, limit:)
        Terminal.paragraphs([Terminal.wrap(heading, width), process_table(width, processes.size),
                             table(limit.zero? ? rows : rows.first(limit), width),
                             notes.flat_map { |note| Terminal.wrap(note, width) }])
      end

      # The lines that fit a screen, and the index of the chosen row's.
      def fit(height, width)
        above = above(height, width)
        room = [height - above.size - 1, 1].max
        first, cursor = @view.cursor(locations).divmod(room)
        [(above + table(rows.drop(first * room).first(room), width)).first(height),
         (above.size + 1 + cursor if rows.any?)]
      end

      private

      def snapshots = members.filter_map(&:snapshot)

      def above(height, width)
        return [heading, "", *Terminal.wrap("Waiting: #{NONE}", width)] if @monitor.members.empty?
        return [heading] if height < 10

        remarks = notes.flat_map { |note| Terminal.wrap(note, width) }.first(height / 6)
        [heading, *remarks, "", *process_table(width, height / 4), ""]
      end

      def heading
        count = @monitor.members.size
        who = @view.only ? "process #{@view.only}" : "#{count} process#{"es" if count != 1}"
        "mwrap top: #{who}, #{Units.bytes(rows.sum(&:live_bytes))} live, sorted by #{@view.sort}, " \
          "baseline #{@monitor.baseline_time.strftime("%T")}"
      end

      def notes
        histories = snapshots.map { |snapshot| Report::History.new(snapshot) }
        [*@monitor.members.filter_map(&:problem), *garbage, *Report::Notes.new(Report.new(histories)).to_a,
         *@monitor.symbolizer.problems]
      end

      def garbage
        return "Garbage that waits for a GC is counted. Sorting by growth leaves it out." unless @monitor.measuring?
        return "Measuring growth..." if members.none?(&:judged?)

        @monitor.gc? ? "Change and growth are as of the last GC that top asked for." : "Garbage may pass for growth."
      end

      def processes
        @processes ||= begin
          figure = Rows::SORTS.fetch(@view.sort)
          members.filter_map { |member| process(member) }.sort_by { |process| [-process[figure].to_i, process[:pid]] }
        end
      end

      def process(member)
        snapshot = member.snapshot or return
        { pid: member.pid, title: snapshot.title, rss: snapshot.rss, live_bytes: member.sample&.live_bytes,
          change_bytes: member.changes.values.sum, bytes_per_hour: (member.rates.values.sum if member.judged?) }
      end

      def process_table(width, limit)
        shown = processes.first(limit)
        cells = shown.map { |process| [process[:pid].to_s, Units.bytes(process[:rss]), *figures(process)] }
        lines = Columns.new(["pid", "RSS", *headings], cells, width).lines("command") do |index, room|
          [Labels.cut(shown.fetch(index)[:title], room)]
        end
        shown.size < processes.size ? lines << "(#{processes.size - shown.size} more)" : lines
      end

      def table(shown, width)
        return [] if shown.empty?

        labels = Labels.new(snapshots)
        kept = width < NARROW ? 3 : 4
        cells = shown.map { |row| [*figures(row.to_h), row.pid.to_s].first(kept) }
        Columns.new([*headings, "most in"].first(kept), cells, width).lines(@view.by.name) do |index, room|
          [describe(shown.fetch(index), labels, room)]
        end
      end

      def describe(row, labels, room)
        tag = row.tag&.then { |name| Labels.cut(name, room / 2) }
        left = room - Labels.width(tag || Report::Grouping::NO_TAG) - 4
        return "#{tag || Report::Grouping::NO_TAG}  [#{place(row.line, labels, left)}]" if @view.by == :tag

        tag ? "#{place(row.line, labels, left)}  [#{tag}]" : place(row.line, labels, room)
      end

      def place(line, labels, room) = line.end_with?(")") ? Labels.cut(line, room) : labels.path(line, room)
      def headings = ["live", "change", "an hour"]

      def figures(figures)
        [Units.bytes(figures[:live_bytes]),
         *figures.values_at(:change_bytes, :bytes_per_hour).map { |n| n ? Units.bytes(n, signed: true) : "-" }]
      end
    end
  end
end
