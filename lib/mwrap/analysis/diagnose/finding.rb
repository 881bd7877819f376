# frozen_string_literal: true

module Mwrap
  class Diagnosis
    # One cause of memory trouble. docs/guide.md describes the kinds.
    class Finding
      MOST_LINES = 5
      KEYS = %i[kind bytes bytes_per_hour location tag held_by enlarged_at advice summary estimated pid pids
                lines].freeze

      # `pids` has the worst process first. `lines` are those that allocate, each with its bytes.
      attr_accessor :kind, :bytes, :bytes_per_hour, :location, :tag, :held_by, :enlarged_at, :advice, :summary,
                    :estimated, :pids, :lines, :during_watch

      def initialize(kind, bytes, **fields)
        @kind = kind
        @bytes = bytes
        @estimated = true
        @lines = []
        fields.each { |name, value| public_send(:"#{name}=", value) }
      end

      def pid = pids.first
      def to_h = KEYS.to_h { |key| [key, public_send(key)] }

      # Joins the findings of several processes that have one kind and place.
      def self.join(findings)
        findings.group_by { |one| [one.kind, one.location, one.tag] }.values.map do |alike|
          worst, *others = alike.sort_by { |one| -one.bytes }
          others.each_with_object(worst || alike.fetch(0)) do |other, sum|
            sum.bytes += other.bytes
            sum.pids |= other.pids
          end
        end
      end
    end
  end
end
