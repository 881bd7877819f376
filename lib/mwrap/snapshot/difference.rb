# frozen_string_literal: true

module Mwrap
  class Snapshot
    # `after - before`: what grew and shrank. Figures are negative where they fell.
    class Difference
      attr_reader :before, :after

      def initialize(before, after)
        @before = before
        @after = after
        freeze
      end

      def live_bytes = after.live_bytes - before.live_bytes
      def live_blocks = after.live_blocks - before.live_blocks

      def rows(by: :line, sort: :live, min_age: 0)
        Mwrap.quiet { after.report(before: before, by: by, sort: sort, min_age: min_age).rows }
      end

      def to_s = Mwrap.quiet { after.report(before: before).to_s }
    end
  end
end
