# frozen_string_literal: true

module Mwrap
  module Web
    # One process's earlier readings, and the present one. They are spaced by work, that is by bytes
    # allocated, and not by time: reloading the page of an idle process then changes nothing.
    class Readings
      MOST = 12
      MOST_SITES = 1000
      # Shares of all the work since the first reading.
      LEAST_STEP = 0.05
      LEAST_WINDOW = 0.1

      # `sizes` has the largest sites. No other had more than `floor`.
      class Reading
        attr_reader :time, :work, :allocated, :floor, :sizes

        def self.valid?(fields)
          fields.is_a?(Array) && fields.size == 5 && fields.first(4).all?(Integer) && fields.last.is_a?(Hash) &&
            fields.last.values.all?(Integer)
        end

        def initialize(fields)
          @time, @work, @allocated, @floor, @sizes = fields
        end

        def [](site) = sizes.fetch(site.id, floor)
        def to_a = [time, work, allocated, floor, sizes]
      end

      attr_reader :earlier, :now

      def initialize(kept, time, allocated, sites)
        @earlier = restore(kept)
        largest = sites.max_by(MOST_SITES + 1, &:live_bytes)
        sizes = largest.first(MOST_SITES).to_h { |site| [site.id, site.live_bytes] }
        @now = Reading.new([time, work_at(allocated), allocated, largest[MOST_SITES]&.live_bytes || 0, sizes])
      end

      # About halfway back, so that what filled at the start no longer counts. Nil at the first reading.
      def baseline
        candidates = @earlier.drop(1).select { |reading| @now.work - reading.work > @now.work * LEAST_WINDOW }
        candidates.min_by { |reading| (reading.work - (@now.work / 2)).abs } || @earlier.first
      end

      def at(time) = @earlier.min_by { |reading| (reading.time - time).abs }
      def worth_keeping? = @earlier.empty? || @now.work - @earlier.fetch(-1).work > @now.work * LEAST_STEP

      # When they are too many, the one goes that leaves the smallest gap.
      def to_a
        all = [*@earlier, @now]
        all.delete_at(1.upto(MOST - 1).min_by { |at| all[at + 1].work - all[at - 1].work }.to_i) if all.size > MOST
        all.map(&:to_a)
      end

      private

      def restore(kept)
        whole = kept.is_a?(Array) && kept.all? { |fields| Reading.valid?(fields) }
        whole ? kept.map { |fields| Reading.new(fields) } : []
      end

      # Mwrap.reset takes the total back to zero.
      def work_at(allocated)
        last = @earlier.last or return 0
        last.work + (allocated >= last.allocated ? allocated - last.allocated : allocated)
      end
    end
  end
end
