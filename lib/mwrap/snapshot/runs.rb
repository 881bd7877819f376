# frozen_string_literal: true

require_relative "format"

module Mwrap
  class Snapshot
    # A snapshot's runs: the largest tagged blocks that have ended, and those that are running.
    class Runs
      MOST = 100_000
      KINDS = %i[malloc mapped object].freeze

      # Times are in milliseconds since 1970. `measure` is 0 except for Mwrap.measure's.
      Run = Struct.new(:tag, :measure, :finished, :started, :seconds, :peak_time, :allocated_bytes, :live_bytes,
                       :peak_bytes, :unsure_bytes, :holdings)
      # What one site of #contents held at the peak, and holds now.
      Holding = Struct.new(:site, :kind, :peak_bytes, :live_bytes)
      # All of one tag's runs that have ended.
      Tag = Struct.new(:name, :runs, :peak_bytes, :recent_peak_bytes)

      # `contents` has the holdings' sites in place of the snapshot's own.
      attr_reader :all, :tags, :contents

      def initialize(sections, contents)
        held = table(sections, "HELD", 5, Contents::MAX_SITES)
        @contents = contents.with_sites("HELD", held)
        holdings = held.each_with_index.map { |record, at| holding(record, at + 1) }
        @all = table(sections, "RUNS", 11, MOST).map { |record| run(record, holdings) }
        @tags = table(sections, "TAGS", 4, MOST).map { |record| Tag.new(text(record.fetch(0)), *record.drop(1)) }
      end

      def tagged = all.select { |run| run.measure.zero? }
      def running = tagged.reject(&:finished)

      private

      def table(sections, name, width, limit)
        sections.key?(name) ? sections.numbers(name, width: width, limit: limit).each_slice(width).to_a : []
      end

      def text(string)
        Sections.damaged("RUNS or TAGS refers to something that is not there") if string > @contents.string_count
        @contents.text(string)
      end

      def holding(record, site)
        kind = KINDS[record.fetch(2).clamp(0, KINDS.size)] or Sections.damaged("HELD has an unknown kind of memory")
        Holding.new(site, kind, record.fetch(3), record.fetch(4))
      end

      def run(record, holdings)
        count = record.fetch(10)
        Sections.damaged("HELD does not match RUNS") if count > holdings.size
        Run.new(text(record.fetch(0)), record.fetch(1), record.fetch(2) == 1, record.fetch(3), record.fetch(4) / 1e6,
                *record.drop(5).first(5), holdings.shift(count))
      end
    end
  end
end
