# frozen_string_literal: true

require_relative "../../support/units"
require_relative "../growth/coverage"

module Mwrap
  class Check
    # What the RSS still gained at the end of a check, beyond all that its findings explain.
    class Residue
      LEAST_BYTES = 4 << 20
      # Memory that is free can be used again, so only much growth of it is a reason to doubt a clean run.
      LEAST_FREE_BYTES = 24 << 20
      FREE = %i[kept unknown heap_empty].freeze
      IN_USE = %i[unexplained mapped stacks jit files heap_used].freeze
      # A finding's bytes do not include the allocator's overhead, Ruby's internal objects or a thread's stack.
      BESIDE_FINDINGS = [*FREE, :stacks, :heap_used].freeze

      attr_reader :bytes_per_iteration, :doubt, :note

      def initialize(verdicts, findings, snapshot)
        # What was live at the peak and has been freed since is expected to be free memory now.
        @least_free = [LEAST_FREE_BYTES, snapshot.facts.number("peak") - snapshot.memory_bytes].max
        rates = rates(verdicts, 2 * findings.sum(&:bytes_per_iteration))
        doubtful = rates.select { |name, _| IN_USE.include?(name) || large?(verdicts.part(name)) }
        @bytes_per_iteration = doubtful.values.sum.round
        @doubt = describe(doubtful)&.then { |text| "#{text} A leak may be there." }
        @note = describe(rates.slice(*FREE))
      end

      private

      def rates(verdicts, slack)
        all = (IN_USE + FREE).to_h { |name| [name, rate(verdicts.part(name))] }
        all.select { |name, rate| rate > (BESIDE_FINDINGS.include?(name) ? slack : 0) }
      end

      def large?(curve) = !curve.nil? && curve.shape == :rising && curve.recent_growth >= @least_free

      def rate(curve)
        return 0.0 unless curve && curve.recent_growth >= LEAST_BYTES && %i[rising unclear].include?(curve.shape)

        curve.repeated? ? curve.recent_growth.fdiv(curve.recent_iterations) : 0.0
      end

      def describe(rates)
        name, rate = rates.max_by(&:last)
        return unless name && rate

        "The RSS grew by #{Units.bytes(rate.ceil)} an iteration that no site explains: it " \
          "#{Growth::Coverage::CAUSES.fetch(name.name)}."
      end
    end
  end
end
