# frozen_string_literal: true

require_relative "../../snapshot/grouping"

module Mwrap
  class Memory
    # Which of a process's pages it shares, and whose data lies on those that it has copied since a fork.
    class Sharing
      LABELS = { malloc: "malloc", heap_pages: "Ruby's heap pages", jit: "JIT code", stacks: "stacks",
                 mapped: "other anonymous mappings", files: "files", mwrap: "mwrap itself",
                 unexplained: "unexplained" }.freeze
      # Any worker copies some pages. A line is to blame only from this much, and this share of the RSS.
      LEAST_BYTES = 8 << 20
      LEAST_SHARE = 0.1
      ADVICE = ["Call Process.warmup (Ruby 3.3+) in the master before it forks, or else GC.compact. Reading a String " \
                "or ageing an object writes to it, and the master then does that once for all.",
                "Do not change preloaded data in the workers: freeze it, or keep it in a few large Strings."].freeze

      # In bytes. `copied` is the part of `private` at addresses where the parent has a page too.
      Part = Struct.new(:shared, :private, :copied, :swapped)
      # Data from before the fork that lies on copied pages, by the application's line if that is known.
      Line = Struct.new(:location, :copied_bytes)

      attr_reader :parts

      def initialize(snapshot, record)
        @snapshot = snapshot
        @record = record
        @parts = read_parts.freeze
      end

      def total = Part.new(*parts.values.map(&:to_a).transpose.map(&:sum))
      def parent = (@record["parent"] if @record.key?("parent"))
      def culprits = lines.select { |line| line.copied_bytes >= [LEAST_BYTES, @record["rss"] * LEAST_SHARE].max }

      # Largest first.
      def lines
        @lines ||= Mwrap.quiet do
          grouping = Grouping.new(@snapshot.contents, :app, CallTree.new, Symbolizer.new)
          sums = copied_sites.group_by { |site, _| grouping.key(site).to_s }
          sums.map { |location, all| Line.new(location, all.sum(&:last)) }.sort_by { |line| -line.copied_bytes }
        end
      end

      def to_h
        { **total.to_h, parent: parent, parts: parts.transform_values(&:to_h), lines: lines.map(&:to_h),
                        advice: culprits.any? ? ADVICE : [] }
      end

      private

      def read_parts
        figures = @record.sums("SHAR", 4).to_h
        LABELS.keys.to_h do |name|
          own, copied, swapped = figures.fetch(name.name, [0, 0, 0])
          resident = resident(name)
          [name, Part.new([resident - own.to_i, 0].max, [own, resident].min, [copied, resident].min, swapped)]
        end
      end

      def resident(name)
        name == :unexplained ? @record["rss"] - Record::SUMMANDS.sum { @record[_1] } : @record[name.name]
      end

      def copied_sites
        contents = @snapshot.contents
        @snapshot.sections.numbers("COPY", width: 3, limit: Record::MAX_RECORDS).each_slice(3).map do |record|
          site = record.fetch(1) + (record.fetch(0).zero? ? 0 : contents.block_sites)
          Snapshot::Sections.damaged("COPY refers to something that is not there") if site > contents.site_count
          [site, record.fetch(2)] #: [Integer, Integer]
        end
      end
    end

    # The kernel's figures for a process's cgroup, in bytes. `limit` and `room` are nil if it has no limit.
    Container = Struct.new(:used, :limit, :room, :anonymous, :cache, :kernel, :swapped) do
      # @implements Container
      def self.of(record)
        return unless record.key?("container.used")

        used, limit, room, anonymous, cache, swapped = Record::CONTAINER.map { |key| record[key] }
        new(used, limit&.nonzero?, (room if limit&.positive?), anonymous, cache,
            [used.to_i - anonymous.to_i - cache.to_i, 0].max, swapped)
      end
    end
  end
end
