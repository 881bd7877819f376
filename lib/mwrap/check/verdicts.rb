# frozen_string_literal: true

module Mwrap
  class Check
    # Judges the trends as they stand: each key that has not settled gets its shape, or :lost.
    class Verdicts
      # A cache's table doubles once more after the cache is full, and a reading may come late.
      TABLE_LAG = 3
      VERDICTS = { lost: :lost, rising: :growing, slowing: :undecided }.freeze #: Hash[Symbol, verdict]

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
        mark_lost(suspects) if suspects.any?
      rescue ScanError => e
        @scan_problem = e.message
      end

      # :lost, :growing, :undecided, or nil for no leak.
      def verdict(key) = VERDICTS[shapes.fetch(key, :settled)]

      private

      # Ruby's own tables follow its heap and its threads. The sum of all sites holds everyone's noise,
      # so it counts only when it climbs and no site does: then it explains their single rises.
      def significant
        sites = @all.select { |key, shape| site?(key, shape) }
        clear = sites.reject { |_, shape| shape == :unclear }
        return sites unless %i[lost rising].include?(@all[Sites::PROCESS]) && clear.keys.all? { Sites.class?(_1) }

        clear.merge(@all.slice(Sites::PROCESS))
      end

      def site?(key, shape) = key != Sites::PROCESS && (shape == :lost || !Sites.ruby_itself?(key))

      # The table of a cache that has just filled looks like one that is between two doublings. On the
      # cache's own line it is taken for that. Elsewhere only a longer run can tell.
      def excuse_tables
        caches = full_caches
        @all.each do |key, shape|
          next if shape == :unclear || !trend(key).stepwise?

          @all[key] = table_shape(key, caches) || shape
        end
      end

      def table_shape(key, caches)
        recent = caches.select { |cache| trend(key).last_rise <= trend(cache).last_rise * TABLE_LAG }
        return if recent.empty?

        recent.any? { |cache| Sites.line(cache) == Sites.line(key) } ? :levelled : :slowing
      end

      def full_caches = @trends.keys.select { |key| trend(key).crowded? && @all.fetch(key, :levelled) == :levelled }

      def mark_lost(suspects)
        bytes, blocks = losses
        suspects.each { |key| @all[key] = :lost if blocks[key] > 1 && bytes[key] * 2 >= late_growth(key) }
        @shapes = nil
      end

      def losses
        findings = Leaks::Findings.new(Native.scan(false, true) || raise(NotTrackingError))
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
