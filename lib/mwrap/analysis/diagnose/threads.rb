# frozen_string_literal: true

require_relative "cause"

module Mwrap
  class Diagnosis
    # The processes whose stacks grow. Stacks have no site, so the line is the one that made most threads or fibers.
    class Threads
      CLASSES = %w[Thread Fiber].freeze
      UNUSED_SHARE = 0.9

      def initialize(subjects, evidence)
        @subjects = subjects.select { |subject| subject.stack_growth.positive? }
        @evidence = evidence
        rows = @subjects.flat_map { |subject| subject.rows_with(CLASSES) }
        @line = (rows.max_by { |row| row.objects_of(CLASSES) } || likeliest)&.line
        @rows = rows.select { |row| row.line == @line }
      end

      def any? = @subjects.any?
      def gain = @subjects.sum { |subject| subject.stack_growth * subject.hours }.round

      # Whether the cause is only these threads, or what they hold.
      def cover?(cause)
        any? && (cause.rows.any? { _1.line == @line } || cause.holder&.below.to_a.any? { running?(_1) })
      end

      # `causes` are those that it covers.
      def finding(causes)
        without_stacks(causes.flat_map(&:rows)).tap do |finding|
          finding.bytes += @subjects.sum { |subject| subject.stack_sizes.fetch(-1) }
          finding.bytes_per_hour = finding.bytes_per_hour.to_i + @subjects.sum(&:stack_growth)
          finding.location = @line || finding.location
        end
      end

      private

      # For subclasses, and when none was sampled: each also takes a little from malloc, or a VM stack that is unused.
      def likeliest
        rows = @subjects.flat_map(&:rows).select { |row| row.steady? && row.key != Frames::RUBY_ITSELF }
        rows.select { |row| row.resident_rate < row.subject.stack_growth * (unused?(row) ? 4 : 2) }.max_by(&:gain)
      end

      def unused?(row) = row.share(row.sum.nonresident_bytes) > UNUSED_SHARE
      def running?(node) = CLASSES.include?(node.label) && node.detail.nil?

      def without_stacks(others)
        rows = (others + @rows).uniq { |row| [row.subject, row.key] }
        return Cause.new(rows, @evidence).finding(:threads) if rows.any?

        Finding.new(:threads, 0, advice: Advice.for(:threads), summary: Advice::SUMMARIES.fetch(:threads),
                                 pids: @subjects.map(&:pid))
      end
    end
  end
end
