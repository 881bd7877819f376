# frozen_string_literal: true

require_relative "series"

module Mwrap
  module Growth
    # One process's earlier readings for /growth, and the present one. They are spaced by work and not by time, so that
    # reloading the page of an idle process changes nothing. Each follows a full GC, and its keys are Strings.
    class Baselines
      MOST = 12
      MOST_SITES = 1000
      # These two are shares of all the work since the first reading.
      LEAST_STEP = 0.05
      LEAST_WINDOW = 0.1

      attr_reader :earlier, :now

      # `stored` is what #to_a gave before. Anything else counts as no readings.
      def initialize(stored, now)
        whole = stored.is_a?(Array) && stored.all? { |fields| valid?(fields) }
        @earlier = whole ? stored.map { |facts, parts, sizes| restore(facts, parts, sizes) } : []
        @now = now
        @work = [0]
        all.drop(1).each_with_index { |reading, at| @work << (@work[-1] + reading.work_since(@earlier.fetch(at))) }
      end

      def all = [*@earlier, @now]

      # If no work was done since the last reading, the present one takes its place.
      def spaced = worth_keeping? || @earlier.one? ? all : [*@earlier.take(@earlier.size - 1), @now]
      def at(time) = @earlier.min_by { |reading| (reading.time - time).abs }
      def worth_keeping? = @earlier.empty? || @work[-1] - @work[-2] > @work[-1] * LEAST_STEP

      # The reading about halfway back, so that caches that filled at the start do not count. Nil if there is none.
      def baseline
        total = @work[-1]
        candidates = (1...@earlier.size).select { |at| total - @work[at] > total * LEAST_WINDOW }
        @earlier[candidates.min_by { |at| (@work[at] - (total / 2)).abs } || 0]
      end

      # The readings to store. Beyond MOST, it drops the one whose removal leaves the smallest gap.
      def to_a
        kept = all
        kept.delete_at(1.upto(MOST - 1).min_by { |at| @work[at + 1] - @work[at - 1] }.to_i) if kept.size > MOST
        kept.map { |reading| fields(reading) }
      end

      private

      def fields(reading)
        keys = (reading.bytes.keys - [Reading::TOTAL]).max_by(MOST_SITES + 1) { |key| reading[key] }
        sizes = [Reading::TOTAL, *keys.first(MOST_SITES)].to_h { |key| [key.to_s, reading.sizes(key).all.to_a] }
        [reading.facts.merge("floor" => reading[keys[MOST_SITES]]), reading.parts, sizes]
      end

      def valid?(fields)
        return false unless fields.is_a?(Array) && fields.size == 3 && fields.all?(Hash)

        facts, parts, sizes = fields
        [*facts.values_at(*Reading::FACTS), *parts.values].all?(Integer) && sizes.values.all? { |size| size?(size) }
      end

      def size?(size) = size.is_a?(Array) && size.size == 5 && size.all? { _1.is_a?(Integer) && _1 >= 0 }

      def restore(facts, parts, stored)
        sizes = stored.to_h do |key, numbers|
          size = Reading::Size.new(*numbers)
          [key == Reading::TOTAL.name ? Reading::TOTAL : key, Reading::Sizes.new(size, size, size)]
        end
        Reading.new(facts, parts, sizes.transform_values { |one| one.all.bytes }, sizes)
      end
    end
  end
end
