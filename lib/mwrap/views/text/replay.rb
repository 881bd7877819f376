# frozen_string_literal: true

require_relative "text"

module Mwrap
  module Text
    # The allocators of a replay side by side, with the lowest peak first.
    class ReplayView
      HEADINGS = ["peak RSS", "final RSS", "peak RSS/live", "time in allocator"].freeze
      PROSE_WIDTH = 100

      def initialize(comparison, width: PROSE_WIDTH)
        @trace = comparison.trace
        @ranked = comparison.outcomes.sort_by { |outcome| [outcome.median(:peak_rss_bytes), outcome.allocator.name] }
        @repeats = comparison.repeats
        @notes = comparison.notes
        @width = width
      end

      def to_s
        columns = Columns.new(HEADINGS, @ranked.map { |outcome| cells(outcome) }, @width)
        table = columns.lines("allocator") { |index, _| [@ranked.fetch(index).allocator.name] }
        Terminal.paragraphs([prose(["#{title}: #{summary}"]), table, settings, prose([legend, *@notes])])
      end

      # The same texts, with each allocator's curve, as the HTML page takes them.
      def page_data
        rows = @ranked.map do |outcome|
          allocator = outcome.allocator
          { name: allocator.name, library: allocator.library, variables: variables(allocator), cells: cells(outcome),
            curve: outcome.curve }
        end
        { title: title, summary: summary, legend: legend, notes: @notes, headings: HEADINGS, rows: rows }
      end

      private

      def prose(texts) = texts.flat_map { |text| Terminal.wrap(text, [@width, PROSE_WIDTH].min) }

      def bytes(number) = Units.bytes(number)

      def variables(allocator) = allocator.all_settings.map { |name, value| "#{name}=#{value}" }

      # What each name stands for. The lines are not wrapped, so that a path or a variable can be copied.
      def settings
        @ranked.map(&:allocator).map do |allocator|
          given = variables(allocator)
          "#{allocator.name}: #{allocator.library}#{", with #{given.join(" ")}" if given.any?}"
        end
      end

      def title = "#{@trace.program} (pid #{@trace["pid"]})"

      def summary
        threads = @trace["threads"]
        "#{Units.count(@trace.calls)} calls on #{threads} thread#{"s" if threads > 1}, with " \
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
