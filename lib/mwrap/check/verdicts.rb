# frozen_string_literal: true

module Mwrap
  class Check
    # Judges the trends as they stand: each key that has not settled gets its shape, or :lost.
    class Verdicts
      # A cache's table doubles once more after the cache is full, and a reading may come late.
      TABLE_LAG = 3
      VERDICTS = { lost: :lost, rising: :growing, slowing: :undecided }.freeze

      # Why reachability is unknown, if it is.
      attr_reader :scan_problem

      def initialize(trends)
        @trends = trends
        @all = trends.transform_values(&:shape).reject { |_, shape| shape == :settled }
        excuse_tables
        @shapes = @scan_problem = nil
      end

      def trend(key) = @trends.fetch(key)
      def late_growth(key) = @trends[key]&.late_growth || 0
      def rising? = shapes.value?(:rising)
      def kept? = rising? || shapes.value?(:slowing)
      def lost? = shapes.value?(:lost)
      def levelled? = shapes.value?(:levelled)
      def doubt? = shapes.each_value.any? { |shape| shape != :rising && shape != :lost }

      def shapes = @shapes ||= significant

      # A repeated loss needs no long trend: no cache is unreachable.
      def scan
        suspects = @all.keys.select { |key| !Sites.class?(key) && trend(key).repeated? }
        return if suspects.empty?

        bytes, blocks = losses
        suspects.each { |key| @all[key] = :lost if blocks[key] > 1 && bytes[key] * 2 >= late_growth(key) }
        @shapes = nil
      rescue ScanError => e
        @scan_problem = e.message
      end

      # :lost, :growing, :undecided, or nil for no leak.
      def verdict(key) = VERDICTS[shapes.fetch(key, :settled)]

      private

      # Ruby's own tables follow its heap and its threads. The sum of all sites holds everyone's noise,
      # so it counts only when it climbs and no site does: then it explains their single rises.
      def significant
        sites = @all.reject { |key, shape| key == Sites::PROCESS || (Sites.ruby_itself?(key) && shape != :lost) }
        whole = @all.slice(Sites::PROCESS).select { |_, shape| %i[lost rising].include?(shape) }
        clear = sites.reject { |_, shape| shape == :unclear }
        whole.any? && clear.each_key.all? { |key| Sites.class?(key) } ? clear.merge(whole) : sites
      end

      # The table of a cache that has just filled looks like one that is between two doublings.
      def excuse_tables
        full = @trends.select { |key, trend| trend.crowded? && @all.fetch(key, :levelled) == :levelled }
        filled = full.each_value.map(&:last_rise).max.to_i
        @all.each do |key, shape|
          table = trend(key)
          @all[key] = :levelled if shape != :unclear && table.stepwise? && table.last_rise <= filled * TABLE_LAG
        end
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
