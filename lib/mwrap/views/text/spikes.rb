# frozen_string_literal: true

require_relative "../../analysis/spikes/spikes"
require_relative "text"

module Mwrap
  module Text
    # The largest requests and jobs, each with the lines that held most at its peak.
    class SpikesView
      LIMIT = 10
      # A further line must hold this share of the peak.
      LEAST_SHARE = 0.1

      def initialize(spikes, limit: LIMIT, width: WIDTH)
        @spikes = spikes
        @rows = spikes.top(limit)
        @width = width
        @labels = Labels.new(spikes.snapshots)
        @places = Places.new(spikes.snapshots)
      end

      def to_s
        notes = @spikes.notes.flat_map { |note| Terminal.wrap(Terminal.escape(note), @width) }
        "#{[*table, *remainder, "", *notes].join("\n")}\n"
      end

      private

      def table
        return ["No request or job has needed enough memory to be sampled."] if @rows.empty?

        Columns.new(%w[peak allocated took at pid], @rows.map { |row| cells(row) }, @width).lines("tag") do |at, room|
          row = @rows.fetch(at)
          [Labels.cut(name(row), room), *lines(row, at, room - 2).map { |line| "  #{line}" }]
        end
      end

      def remainder
        hidden = @spikes.rows.size - @rows.size
        hidden.zero? ? [] : ["#{Units.count(hidden)} more are smaller. `--limit 0` shows all."]
      end

      def cells(row)
        run = row.run
        [size(run.peak_bytes), run.allocated_bytes&.then { size(_1) }, run.seconds&.then { format("%.2f s", _1) },
         Time.at(run.peak_time / 1000).strftime("%b %-d %T"), row.pid].map(&:to_s)
      end

      def size(bytes) = "~#{Units.bytes(bytes)}"

      def name(row)
        [row.tag || Grouping::NO_TAG, ("(not finished)" if row.running?),
         ("(up to #{size(row.peak_bytes + row.run.unsure_bytes)})" if row.unsure?)].compact.join(" ")
      end

      # The first row also gets its stack.
      def lines(row, at, room)
        shown = row.lines.select do |line|
          line.equal?(row.lines.first) || line.peak_bytes > row.peak_bytes * LEAST_SHARE
        end
        shown.each_with_index.flat_map do |line, index|
          first = at.zero? && index.zero?
          [heading(line, room), *(first ? detail(line, room - 2) : source(line, at, room - 2)).map { "  #{_1}" }]
        end
      end

      def heading(line, room)
        amount = line.peak_bytes.zero? ? "at " : "#{size(line.peak_bytes)} at "
        amount + @labels.path(line.location, room - amount.size)
      end

      def source(line, at, room)
        text = at < Places::SOURCE_ROWS ? @labels.source(line.location).to_s : ""
        text.empty? ? [] : ["> #{Labels.cut(text, room - 2)}"]
      end

      def detail(line, room) = source(line, 0, room) + (line.frames.size > 1 ? @places.stack(line.frames, room) : [])
    end

    # What Mwrap.measure found.
    class MeasurementView
      LIMIT = 5

      def initialize(usage, limit: LIMIT, width: WIDTH)
        @usage = usage
        @rows = usage.rows.select { |row| row.peak_bytes * 100 > usage.peak_bytes }
        @rows = @rows.first(limit) unless limit.zero?
        @width = width
      end

      def to_s
        peak, allocated, retained = [@usage.peak_bytes, @usage.allocated_bytes, @usage.retained_bytes].map do |bytes|
          "#{"~" if @usage.estimated?}#{Units.bytes(bytes)}"
        end
        heading = "The block needed #{peak} at once. It allocated #{allocated}, and retained #{retained}."
        "#{[*wrap(heading), *table, *@usage.notes.flat_map { |note| wrap(note) }].join("\n")}\n"
      end

      private

      def wrap(text) = Terminal.wrap(text, @width)

      def table
        return [] if @rows.empty?

        places = Places.new(@usage.snapshots)
        cells = @rows.map { |row| [Units.bytes(row.peak_bytes), Units.bytes(row.retained_bytes)] }
        ["", *Columns.new(["at peak", "retained"], cells, @width).lines("location") do |at, room|
          row = @rows.fetch(at)
          places.describe(row, :app, at, room) + (at.zero? ? places.stack(row.frames, room - 2).map { "  #{_1}" } : [])
        end]
      end
    end
  end
end
