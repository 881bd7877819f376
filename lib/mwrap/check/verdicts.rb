# frozen_string_literal: true

module Mwrap
  class Check
    # Judges the trends as they stand: each key that has not settled gets its shape, or :lost.
    class Verdicts
      # Why reachability is unknown, if it is.
      attr_reader :scan_problem

      def initialize(trends)
        @trends = trends
        @shapes = trends.transform_values(&:shape).reject { |_, shape| shape == :settled }
        @scan_problem = nil
      end

      def trend(key) = @trends.fetch(key)
      def late_growth(key) = @trends[key]&.late_growth || 0
      def rising? = shapes.value?(:rising)
      def lost? = shapes.value?(:lost)
      def levelled? = shapes.value?(:levelled)
      def doubt? = shapes.each_value.any? { |shape| shape != :rising && shape != :lost }

      # Ruby's own tables follow its heap and threads, and the sum of all sites holds everyone's noise.
      def shapes
        others = @shapes.reject do |key, shape|
          key == Sites::PROCESS || (Sites.kind(key) == Sites::RUBY_ITSELF && shape != :lost)
        end
        blamed = others.any? { |key, shape| shape != :unclear && Sites.kind(key) != Sites::CLASS }
        blamed || !%i[lost rising].include?(@shapes[Sites::PROCESS]) ? others : @shapes.slice(Sites::PROCESS, *others.keys)
      end

      # A repeated loss needs no long trend: no cache is unreachable.
      def scan
        suspects = @shapes.keys.select { |key| Sites.kind(key) != Sites::CLASS && trend(key).repeated? }
        return if suspects.empty?

        bytes, blocks = losses
        suspects.each { |key| @shapes[key] = :lost if blocks[key] > 1 && bytes[key] * 2 >= late_growth(key) }
      rescue ScanError => e
        @scan_problem = e.message
      end

      # :lost, :growing, :undecided, or nil for no leak.
      def verdict(key)
        case shapes[key]
        when :lost then :lost
        when :rising then trend(key).stepwise? && levelled? ? table_verdict(key) : :growing
        when :slowing then :undecided
        end
      end

      private

      # The table of a cache that has just filled looks like one that is between two doublings.
      def table_verdict(key)
        filled = shapes.filter_map { |other, shape| trend(other).last_rise if shape == :levelled }.max.to_i
        :undecided if trend(key).last_rise > filled
      end

      def losses
        findings = Leaks::Findings.new(Native.scan(false) || raise(NotTrackingError))
        sites = Sites.new(findings.snapshot)
        bytes = Hash.new(0)
        blocks = Hash.new(0)
        findings.each_loss do |site, figures, _|
          sites.keys(site).each do |key|
            bytes[key] += figures.fetch(0) + figures.fetch(2)
            blocks[key] += figures.fetch(1) + figures.fetch(3)
          end
        end
        [bytes, blocks]
      end
    end
  end
end
