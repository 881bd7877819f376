# frozen_string_literal: true

require_relative "../../snapshot/grouping"

module Mwrap
  class Spikes
    # What one of the application's lines led to. The parts are of `peak_bytes`, and the frames are its largest stack's.
    Line = Struct.new(:location, :peak_bytes, :live_bytes, :object_bytes, :mapped_bytes, :retained_bytes, :frames) do
      # @implements Line
      def memory_bytes = peak_bytes
      def stack = frames.map(&:label)
      def inspect = "#<#{self.class} #{location.inspect} peak_bytes=#{peak_bytes}>"
    end

    # Adds up holdings by the application's line.
    class Lines
      def initialize(contents, symbolizer)
        @tree = CallTree.new
        @lines = Grouping.new(contents, :app, @tree, symbolizer)
        @stacks = Grouping.new(contents, :stack, @tree, symbolizer)
      end

      # Largest first.
      def of(run)
        lines = holdings_of(run).group_by { |one| @lines.key(one.site).to_s }.map { |name, own| line(name, own) }
        lines.sort_by { |line| [-line.peak_bytes, -line.retained_bytes, line.location] }
      end

      private

      # Holdings are sampled, while a run's peak is capped at the exact count of what it allocated. They get that cap
      # too, so that the parts never exceed the whole.
      def holdings_of(run)
        sampled = run.holdings.sum(&:peak_bytes)
        return run.holdings if sampled <= run.peak_bytes

        run.holdings.map { |one| one.dup.tap { _1.peak_bytes = one.peak_bytes * run.peak_bytes / sampled } }
      end

      def line(location, holdings)
        parts = %i[malloc object mapped].map { |kind| holdings.sum { |one| one.kind == kind ? one.peak_bytes : 0 } }
        largest = holdings.max_by { |holding| [holding.peak_bytes, holding.live_bytes] } || holdings.fetch(0)
        Line.new(location, parts.sum, *parts, holdings.sum(&:live_bytes), @tree.stack(@stacks.key(largest.site).to_i))
      end
    end
  end
end
