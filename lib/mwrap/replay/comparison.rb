# frozen_string_literal: true

require_relative "../formats/columns"
require_relative "../formats/units"

module Mwrap
  class Replay
    # The outcomes side by side: as a table with the least peak first, as JSON, and as a page.
    class Comparison
      HEADINGS = ["peak RSS", "final RSS", "peak RSS/live", "time in allocator"].freeze
      PROSE_WIDTH = 100

      def initialize(trace, outcomes, notes)
        @trace = trace
        @outcomes = outcomes
        @ranked = outcomes.sort_by { |outcome| [outcome.median(:peak_rss_bytes), outcome.allocator.name] }
        @repeats = outcomes.fetch(0).repeats
        @notes = [*trace.notes, *notes, *outcomes.flat_map { |outcome| outcome.allocator.notes }]
        @notes << "The replay ran under mwrap, whose time and memory are in these figures." if Program.profiled?
      end

      def to_h = { **@trace.to_h, repeats: @repeats, notes: @notes, allocators: @outcomes.map(&:to_h) }

      def to_s(width: PROSE_WIDTH)
        columns = Formats::Columns.new(HEADINGS, @ranked.map { |outcome| cells(outcome) }, width)
        table = columns.lines("allocator") { |index, _| [@ranked.fetch(index).allocator.name] }
        Terminal.paragraphs([prose(["#{title}: #{summary}"], width), table, prose([legend, *@notes], width)])
      end

      def to_html
        require_relative "../html"
        rows = @ranked.map { |outcome| { name: outcome.allocator.name, cells: cells(outcome), curve: outcome.curve } }
        Html.replay({ title: title, summary: summary, legend: legend, notes: @notes, headings: HEADINGS, rows: rows })
      end

      private

      def prose(texts, width) = texts.flat_map { |text| Terminal.wrap(text, [width, PROSE_WIDTH].min) }
      def bytes(number) = Formats::Units.bytes(number)
      def title = "#{@trace.program} (pid #{@trace["pid"]})"

      def summary
        threads = @trace["threads"]
        "#{Formats::Units.count(@trace.calls)} calls on #{threads} thread#{"s" if threads > 1}, with " \
          "#{bytes(@trace["peak_live_bytes"])} live at the peak and #{bytes(@trace["final_live_bytes"])} at the end."
      end

      def legend
        runs = @repeats > 1 ? "the median of #{@repeats} runs, ± half their range" : "from one run"
        "RSS is the allocator's part alone. Each figure is #{runs}."
      end

      def cells(outcome)
        sizes = %i[peak_rss_bytes final_rss_bytes].map { |name| bytes(outcome.median(name)) + spread(outcome, name) }
        [*sizes, format("%.2f", outcome.rss_over_live),
         format("%.1f ms", outcome.seconds * 1000) + spread(outcome, :nanoseconds)]
      end

      def spread(outcome, figure) = @repeats > 1 ? format(" %4s", "±#{(100 * outcome.spread(figure)).round}%") : ""
    end
  end
end
