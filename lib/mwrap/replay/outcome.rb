# frozen_string_literal: true

module Mwrap
  class Replay
    # What the runs on one allocator measured. Each figure is their median.
    class Outcome
      FIGURES = %i[nanoseconds peak_rss_bytes final_rss_bytes].freeze

      attr_reader :allocator

      def initialize(allocator, trace)
        @allocator = allocator
        @trace = trace
        @runs = []
        @curves = []
      end

      # Yields the number of calls made so far.
      def run
        curve = [] # : Array[Array[Integer]]
        result = [] # : Array[Integer]
        allocator.replay(@trace) do |word, rest|
          numbers = rest.split.map(&:to_i)
          result = numbers if word == "result"
          next unless word == "point"

          curve << numbers
          yield numbers.fetch(0)
        end
        raise Failure, "the trace changed while it was being replayed." unless result.first == @trace.calls

        @runs << FIGURES.each_with_index.to_h { |figure, index| [figure, result.fetch(index + 1)] }
        @curves << curve
      end

      def repeats = @runs.size
      def median(figure) = values(figure).fetch(repeats / 2)
      def seconds = median(:nanoseconds) / 1e9
      def rss_over_live = median(:peak_rss_bytes).fdiv([@trace["peak_live_bytes"], 1].max)

      # Half the range, as a share of the median.
      def spread(figure) = (values(figure).fetch(-1) - values(figure).fetch(0)).fdiv(2 * [median(figure), 1].max)

      # [calls, the most RSS since the last point, live bytes], from the run that has the median peak.
      def curve = @curves.fetch(@runs.index { |run| run[:peak_rss_bytes] == median(:peak_rss_bytes) }.to_i)

      def to_h
        settings = allocator.inherited_settings.merge(allocator.settings)
        { name: allocator.name, library: allocator.library, seconds: seconds,
          peak_rss_bytes: median(:peak_rss_bytes), final_rss_bytes: median(:final_rss_bytes),
          rss_over_live: rss_over_live.round(3),
          settings: settings.to_h { |key, value| [Terminal.escape(key), Terminal.escape(value)] },
          runs: @runs.map { |run| { seconds: run.fetch(:nanoseconds) / 1e9, **run.except(:nanoseconds) } } }
      end

      private

      def values(figure) = @runs.map { |run| run.fetch(figure) }.sort
    end
  end
end
