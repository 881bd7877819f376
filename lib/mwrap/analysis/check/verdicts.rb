# frozen_string_literal: true

require_relative "../leaks/leaks"
require_relative "readings"

module Mwrap
  class Check
    # Judges the curves so far. Each key that has not settled gets its curve's shape, or :lost.
    class Verdicts
      # A cache's table may double again after the cache is full, up to this many times as late in the run.
      TABLE_LAG = 3
      VERDICTS = { lost: :lost, rising: :growing, slowing: :undecided }.freeze #: Hash[Symbol, verdict]

      # Why the scan for lost blocks failed, or nil.
      attr_reader :scan_problem

      def initialize(curves)
        @parts = curves.select { |key, _| SiteKeys.part?(key) }
        @curves = curves.reject { |key, _| SiteKeys.part?(key) }
        @all = @curves.transform_values(&:shape).reject { |_, shape| shape == :settled }
        reclassify_cache_tables
        @shapes = @scan_problem = nil
        @scanned = false
      end

      def curve(key) = @curves.fetch(key)
      def grown?(key) = @curves.key?(key)
      def part(name) = @parts[SiteKeys.key(SiteKeys::PART, name)]
      def recent_growth(key) = @curves[key]&.recent_growth || 0
      def rising? = shapes.value?(:rising)
      def objects_rising? = shapes.any? { |key, shape| shape == :rising && SiteKeys.class?(key) }
      def kept? = rising? || shapes.value?(:slowing)
      def lost? = shapes.value?(:lost)
      def levelled? = shapes.value?(:levelled)
      def undecided? = shapes.each_value.any? { |shape| shape != :rising && shape != :lost }
      def unclear? = shapes.value?(:unclear)
      def process_steps? = @all[SiteKeys::PROCESS] == :rising && curve(SiteKeys::PROCESS).small_steps?
      def single_steps? = shapes.each_key.all? { |key| curve(key).small_steps? && !curve(key).repeated? }

      # The rising keys that gain ever more blocks or objects, as a table does not.
      def accumulating = shapes.select { |key, shape| shape == :rising && !curve(key).stepwise? }.keys

      # Whether something accumulates, and nothing looks like a cache that is full or nearly so.
      def plain_leak? = accumulating.any? && !levelled? && !shapes.value?(:slowing)

      def shapes = @shapes ||= significant

      # Marks the keys whose blocks are unreachable. Two rises are enough for those, since a cache is reachable.
      def scan
        return if @scanned

        @scanned = true
        suspects = @all.keys.select { |key| !SiteKeys.class?(key) && curve(key).repeated? }
        mark_lost(suspects) if suspects.any?
      rescue ScanError => e
        @scan_problem = e.message.chomp(".")
      end

      # :lost, :growing, :undecided, or nil for no leak.
      def verdict(key) = VERDICTS[shapes.fetch(key, :settled)]

      private

      # The shapes that count. Ruby's own tables are left out, as they grow with its heap and threads. The total of the
      # process is noisy, so it counts only when it rises and no single site clearly does.
      def significant
        sites = @all.select { |key, shape| site?(key, shape) }
        clear = sites.reject { |_, shape| shape == :unclear }
        return sites unless process_grows? && clear.keys.all? { SiteKeys.class?(_1) }

        clear.merge(@all.slice(SiteKeys::PROCESS))
      end

      def process_grows? = %i[lost rising].include?(@all[SiteKeys::PROCESS]) && !process_steps?
      def site?(key, shape) = key != SiteKeys::PROCESS && (shape == :lost || !SiteKeys.ruby_itself?(key))

      # A full cache's table looks like a leaking table between two doublings. On the cache's own line it is taken as
      # levelled. On any other line it is :slowing, so that the run goes on.
      def reclassify_cache_tables
        caches = full_caches
        @all.each do |key, shape|
          next if shape == :unclear || SiteKeys.mapped?(key)

          @all[key] = :slowing if shape == :rising && late_step?(key, caches)
          table_shape(key, caches)&.then { |table| @all[key] = table }
        end
      end

      # A cache's line can also enlarge one of Ruby's tables, as String keys do that of frozen strings, at any time.
      def late_step?(key, caches)
        caches.any? { |cache| same_line?(cache, key) && curve(key).one_step_after?(curve(cache).last_rise * TABLE_LAG) }
      end

      def same_line?(key, other) = SiteKeys.line(key) == SiteKeys.line(other)

      def table_shape(key, caches)
        recent = caches.select { |cache| curve(key).last_rise <= curve(cache).last_rise * TABLE_LAG }
        return if recent.empty? || !curve(key).stepwise?

        recent.any? { |cache| same_line?(cache, key) } ? :levelled : :slowing
      end

      # Ruby's heap grows in steps, so the blocks of its pages can look like one.
      def full_caches
        @curves.keys.select do |key|
          !SiteKeys.ruby_itself?(key) && curve(key).filled? && @all.fetch(key, :levelled) == :levelled
        end
      end

      def mark_lost(suspects)
        bytes, blocks = losses
        suspects.each { |key| @all[key] = :lost if blocks[key] > 1 && bytes[key] * 2 >= recent_growth(key) }
        @shapes = nil
      end

      def losses
        scanned = Leaks::Scan.new(Native.scan(false, true) || raise(NotTrackingError))
        sites = SiteKeys.new(scanned.snapshot)
        bytes = Hash.new(0)
        blocks = Hash.new(0)
        scanned.each_loss do |site, figures, _|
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
