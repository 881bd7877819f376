# frozen_string_literal: true

module Mwrap
  class Top
    # One row, opened: its live bytes by stack, by tag or line, and by process.
    class Detail
      include Formats

      LIMIT = 10
      NO_STACKS = "No stacks were kept. To see callers, start the process with `mwrap --stack all` or `--sample 512k`."

      def initialize(members, by, location)
        @snapshots = members.filter_map(&:snapshot)
        @by = by
        @location = location
        @tree = Report::CallTree.new
        @symbolizer = Symbolizer.new
      end

      def lines(width)
        return [@location, "", "Nothing is live here now."] if @snapshots.empty?

        places = Places.new(@snapshots)
        tables = [:stack, @by == :tag ? :line : :tag, :process].flat_map { |by| ["", *table(by, places, width)] }
        hint = Terminal.wrap(@snapshots.all? { |snapshot| snapshot.facts.text("stack") == "1" } ? NO_STACKS : "", width)
        [*places.describe(Report::Row.new(@location, @tree), @by, 0, width), *tables, "", *hint]
      end

      private

      def table(by, places, width)
        all = rows(by)
        shown = all.max_by(LIMIT, &:live_bytes)
        cells = shown.map { |row| [Units.bytes(row.live_bytes), Units.count(row.live_blocks)] }
        lines = Columns.new(%w[live blocks], cells, width).lines(by.name) do |index, room|
          places.describe(shown.fetch(index), by, index, room)
        end
        all.size > LIMIT ? lines << "(#{Units.count(all.size - LIMIT)} more)" : lines
      end

      def rows(by)
        # @type var rows: Hash[Report::key, Report::Row]
        rows = {}
        @snapshots.each { |snapshot| add(rows, snapshot.contents, by) }
        rows.values
      end

      def add(rows, contents, by)
        own = Report::Grouping.new(contents, @by, @tree, @symbolizer)
        parts = Report::Grouping.new(contents, by, @tree, @symbolizer)
        bytes, blocks = contents.live(0)
        blocks.each_with_index do |count, site|
          next if count.zero? || own.key(site) != @location

          key = parts.key(site)
          (rows[key] ||= Report::Row.new(key, @tree)).add_live(bytes[site], count)
        end
      end
    end
  end
end
