# frozen_string_literal: true

require_relative "dump"

module Mwrap
  module Heap
    # Objects by class, and by line, file or generation where the dump has them.
    class Histogram < Result
      GROUPINGS = %w[class line file generation].freeze
      SORTS = %w[bytes count].freeze
      UNTRACED = "(not traced)"
      HOW_TO_TRACE = "Switch Ruby's allocation tracing on first: `mwrap heap trace PID on`."

      def self.key(node, by)
        case by
        when "line" then { class: node.label, location: node.location || UNTRACED }
        when "file" then { class: node.label, location: node.file || UNTRACED }
        when "generation" then { generation: node.generation }
        else { class: node.label }
        end
      end

      def self.need_origins(dump, keys, by)
        return if by == "class" || keys.any? { |key| key[:generation] || key.fetch(:location, UNTRACED) != UNTRACED }

        raise Dump::Invalid, "#{dump.name} does not say which #{by} made its objects. #{HOW_TO_TRACE}"
      end

      # A count and bytes for each key.
      def self.tally(dump, by)
        totals = Hash.new([0, 0].freeze)
        dump.sum_objects(by_origin: by != "class").each do |sum|
          key = key(sum.node, by)
          totals[key] = [totals[key].first + sum.objects, totals[key].last + sum.bytes]
        end
        totals.tap { need_origins(dump, totals.keys, by) }
      end

      def self.describe(row)
        return (row[:generation] || UNTRACED).to_s if row.key?(:generation)

        row.values_at(:class, :location).compact.join(" at ")
      end

      def self.in_order(rows, by, sort)
        return rows.sort_by { |row| row[:generation] || -1 } if by == "generation" && !sort

        rows.sort_by { |row| [-row.fetch((sort || "bytes").to_sym), -row.fetch(:count), describe(row)] }
      end

      attr_reader :by, :title

      def initialize(dump, by:, sort:)
        rows = Histogram.tally(dump, by).map { |key, (count, bytes)| key.merge(count: count, bytes: bytes) }
        super(Histogram.in_order(rows, by, sort), dump.notes, { objects: dump.objects, bytes: dump.bytes })
        @by = by
        @title = dump.title
      end
    end

    # What grew and shrank between two dumps. It compares counts, so it does not need to match objects.
    class Change < Result
      attr_reader :by

      # `dumps` opens a dump by its path, and yields it. Only one is in memory at a time.
      def initialize(paths, dumps, by:, sort:)
        sides = paths.map { |path| dumps.call(path) { |dump| [Histogram.tally(dump, by), dump.notes] } }
        old, new = sides.map(&:first)
        rows = (new.keys | old.keys).filter_map { |key| row(key, old[key], new[key]) }
        super(Histogram.in_order(rows, by, sort), sides.flat_map(&:last))
        @by = by
      end

      private

      def row(key, old, new)
        return if old == new

        key.merge(count: new.first - old.first, bytes: new.last - old.last, old_count: old.first, new_count: new.first)
      end
    end

    # The objects that were made between the first two of three dumps, and are still in the third. Addresses cannot
    # identify them, because they are reused and compaction moves objects. So objects are grouped into cohorts of one
    # class, line and generation, and each cohort gets a lower bound.
    class Survivors < Result
      # The identities of a dump's objects, how many each cohort has, and the newest generation.
      Population = Struct.new(:identities, :counts, :generation, :notes)

      attr_reader :by

      def initialize(paths, dumps, by:, sort:)
        @first, @second = paths.first(2).map { |path| dumps.call(path) { |dump| population(dump) } }
        @by = by
        rows, notes = dumps.call(paths.fetch(2)) { |dump| [survivors(dump), dump.notes] }
        super(Histogram.in_order(rows, by, sort), @first.notes + @second.notes + notes)
      end

      def generations? = !@second.generation.nil?

      private

      def cohort(node) = [node.label, node.location, node.generation]
      def counts(sums) = sums.each_with_object(Hash.new(0)) { |sum, counts| counts[cohort(sum.node)] += sum.objects }

      def population(dump)
        counts = counts(dump.sum_objects(by_origin: true))
        Population.new(dump.graph.identities, counts, counts.keys.filter_map(&:last).max, dump.notes)
      end

      def matches(dump)
        dump.sum_objects(by_origin: true, among: @second.identities, except: @first.identities)
            .to_h { |sum| [cohort(sum.node), sum] }
      end

      def survivors(dump)
        matched = matches(dump)
        groups = dump.sum_objects(by_origin: true).group_by { |sum| Histogram.key(sum.node, @by) }
        Histogram.need_origins(dump, groups.keys, @by)
        groups.filter_map do |key, sums|
          count, bytes, unsure = sums.map { |sum| judge(sum, matched[cohort(sum.node)]) }.transpose.map(&:sum)
          key.merge(count: count, bytes: bytes, unsure: unsure) if (count + unsure).positive?
        end
      end

      # Returns how many objects are certainly survivors, their bytes, and how many more may be.
      def judge(sum, matched)
        generation = sum.node.generation
        return compare(sum, matched) if !generation || [@first.generation, @second.generation].include?(generation)
        return [0, 0, 0] if generation < (@first.generation || 0) || generation > (@second.generation || -1)

        [sum.objects, sum.bytes, 0]
      end

      # A moved object looks new but does not enlarge its cohort, and churn does the reverse. A survivor does both.
      def compare(sum, matched)
        gained = gain(cohort(sum.node), sum.objects)
        return [0, 0, gained] unless matched

        sure = [matched.objects, gained].min
        [sure, matched.bytes * sure / matched.objects, (matched.objects - gained).abs]
      end

      # Compaction makes some Rubies forget an object's origin. Without one, its whole class must have grown too.
      def gain(cohort, objects)
        gained = [@second.counts[cohort], objects].min - @first.counts[cohort]
        gained = [gained, class_gains[cohort.first]].min unless cohort.last
        [gained, 0].max
      end

      def class_gains
        @class_gains ||= Hash.new(0).tap do |gains|
          @second.counts.each { |cohort, count| gains[cohort.first] += count }
          @first.counts.each { |cohort, count| gains[cohort.first] -= count }
        end
      end
    end
  end
end
