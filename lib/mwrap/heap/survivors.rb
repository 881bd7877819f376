# frozen_string_literal: true

require_relative "histogram"

module Mwrap
  module Heap
    # What was born between the first two of three dumps, and is still in the third.
    #
    # An address alone cannot say: it is used again, and compaction moves objects. So objects are put
    # in cohorts of one class, line and generation, and each cohort gets a count that is sure.
    class Survivors < View
      # The identities of a dump's objects, how many each cohort has, and the newest generation.
      Census = Struct.new(:identities, :counts, :generation, :notes)

      def initialize(paths, dumps, by:, sort:, limit:)
        @first, @second = paths.first(2).map { |path| dumps.call(path) { |dump| census(dump) } }
        @by = by
        rows, notes = dumps.call(paths.fetch(2)) { |dump| [survivors(dump), dump.notes] }
        super(Histogram.in_order(rows, by, sort), @first.notes + @second.notes + notes, limit)
      end

      private

      def cohort(node) = [node.label, node.location, node.generation]
      def counts(sums) = sums.each_with_object(Hash.new(0)) { |sum, counts| counts[cohort(sum.node)] += sum.objects }

      def census(dump)
        counts = counts(dump.sum_objects(by_origin: true))
        Census.new(dump.graph.identities, counts, counts.keys.filter_map(&:last).max, dump.notes)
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

      # How many surely are survivors, their bytes, and how many more may be.
      def judge(sum, matched)
        generation = sum.node.generation
        return compare(sum, matched) if !generation || [@first.generation, @second.generation].include?(generation)
        return [0, 0, 0] if generation < (@first.generation || 0) || generation > (@second.generation || -1)

        [sum.objects, sum.bytes, 0]
      end

      # A moved object matches as new, but adds nothing to its cohort. Churn adds, but does not match.
      def compare(sum, matched)
        gained = gain(cohort(sum.node), sum.objects)
        return [0, 0, gained] unless matched

        sure = [matched.objects, gained].min
        [sure, matched.bytes * sure / matched.objects, (matched.objects - gained).abs]
      end

      # Compaction makes some Rubies forget where an object was made, so then its whole class must have grown.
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

      def heading
        "#{count(rows.sum { _1[:count] })} objects, #{size(rows.sum { _1[:bytes] })}, were born between the first " \
          "two dumps and are still in the third."
      end

      def hints
        unsure = "Unsure objects are either survivors, or others that were moved or took an old address."
        untraced = "With no generations in the dumps, a like object at the same address passes for the same one. " \
                   "#{Histogram::HOW_TO_TRACE}"
        [(unsure if rows.any? { |row| row[:unsure].positive? }), (untraced unless @second.generation)].compact
      end

      def tables(width)
        return [] if rows.empty?

        [table(rows, ["bytes", "count", "unsure", @by], width) do |row|
          [[size(row[:bytes]), count(row[:count]), count(row[:unsure])], Histogram.describe(row)]
        end]
      end
    end
  end
end
