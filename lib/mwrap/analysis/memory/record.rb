# frozen_string_literal: true

require_relative "../../snapshot/frames"

module Mwrap
  class Memory
    # Reads and validates a snapshot's PART, MAPS, FILE and CODE sections.
    class Record
      SUMMANDS = %w[malloc heap_pages jit stacks mapped files mwrap].freeze
      REQUIRED = (%w[rss live rounding] + SUMMANDS).freeze
      CONTAINER = %w[used limit room anonymous cache swapped].map { |key| "container.#{key}" }.freeze
      OPTIONAL = (%w[errno pss quiet shared lazily_freed huge swapped mappings_dropped used_slots parent] +
                  CONTAINER).freeze
      MAX_RECORDS = 2_000_000
      UNTRACKED = "(not tracked)"
      NO_PATH = "(unknown file)"

      attr_reader :allocator, :files, :compiled_code

      def initialize(snapshot)
        @snapshot = snapshot
        @sections = snapshot.sections
        raise Missing, absence unless @sections.key?("PART")

        read_figures
        check_figures
        @maps = read_maps
        @files = sums("FILE", 2).map { |path, sums| MappedFile.new(path, sums.fetch(0)) }.freeze
        @compiled_code = read_code
      end

      def [](key) = @figures.fetch(key, 0)
      def key?(key) = @figures.key?(key)

      def mappings
        frames = Frames.new(@snapshot.contents, Symbolizer.new)
        groups = @maps.reject { |record| record.fetch(2).zero? }.group_by { |record| location(frames, record.fetch(0)) }
        groups.map { |location, records| mapping(frames, location, records) }.sort_by { |row| -row.resident_bytes }
      end

      # For a section of words: each name with the sums of its figures, sorted by the last figure, largest first.
      def sums(name, width)
        rows = words(name, width).group_by { |record| record.fetch(0) }.to_h do |path, records|
          sums = (1...width).map { |column| records.sum { |record| number(name, record.fetch(column)) } }
          [path.empty? ? NO_PATH : Terminal.utf8(path), sums]
        end
        rows.sort_by { |path, sums| [-sums.fetch(-1), path] }
      end

      private

      def absence
        if @snapshot.facts.text("occasion") == "scan"
          return "a leak scan's snapshot has no breakdown of RSS. Use Mwrap.memory, or `mwrap --out DIR`."
        end

        "the snapshot has no breakdown of RSS, because an older mwrap wrote it. `mwrap report` shows its live " \
          "blocks; for the rest, take a new one."
      end

      def read_figures
        values = words("PART", 2).to_h { |pair| [pair.fetch(0), pair.fetch(1)] }
        @allocator = Terminal.utf8(values.fetch("allocator", "other"))
        @figures = values.slice(*REQUIRED, *OPTIONAL).transform_values { |digits| number("PART", digits) }
      end

      def check_figures
        if key?("errno")
          reason = Terminal.reason(SystemCallError.new("smaps", self["errno"].clamp(1, 4095)))
          raise Missing, "the snapshot has no breakdown of RSS: /proc/self/smaps could not be read (#{reason})."
        end
        Snapshot::Sections.damaged("PART lacks a figure") unless REQUIRED.all? { |key| key?(key) }
        Snapshot::Sections.damaged("its parts exceed its RSS") if SUMMANDS.sum { |key| self[key] } > self["rss"]
      end

      def words(name, width) = @sections.words(name, width: width, limit: MAX_RECORDS)

      def number(name, digits)
        Snapshot::Facts::NUMBER.match?(digits) ? digits.to_i : Snapshot::Sections.damaged("#{name} has a bad number")
      end

      def read_code
        return unless @sections.key?("CODE")

        files = sums("CODE", 3).map { |path, sums| CodeFile.new(path, sums.fetch(0), sums.fetch(1)) }
        CompiledCode.new(files.freeze)
      end

      def read_maps
        records = @sections.numbers("MAPS", width: 4, limit: MAX_RECORDS).each_slice(4).to_a
        return records if records.all? do |record|
          record.fetch(0) <= @snapshot.contents.frame_count && record.fetch(1) <= @snapshot.contents.node_count
        end

        Snapshot::Sections.damaged("MAPS refers to something that is not there")
      end

      def location(frames, place)
        return UNTRACKED if place.zero?

        frames.ruby?(place) ? frames[place].source.to_s : frames[place].label
      end

      def mapping(frames, location, records)
        node = records.max_by { |record| record.fetch(3) }&.fetch(1) || 0
        Mapping.new(location, records.sum { |record| record.fetch(3) }, records.sum { |record| record.fetch(2) },
                    @snapshot.contents.stack(node).map { |frame| frames[frame].label })
      end
    end
  end
end
