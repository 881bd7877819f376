# frozen_string_literal: true

require_relative "../../snapshot/snapshot"

module Mwrap
  class Diagnosis
    # The sites of one process that share a key. `sites` maps each to its Sum, and `line` is the application's.
    class Row
      attr_reader :subject, :key, :line, :sites, :sum

      # `gain` is over the whole watch. `bytes_per_hour` is 0 unless the row grows steadily.
      attr_reader :gain, :bytes_per_hour

      def initialize(subject, sites, gain, bytes_per_hour, trend)
        @subject = subject
        @sites = sites
        @key = subject.lines.key(sites.keys.fetch(0))
        @line = subject.lines.line(@key)
        @sum = Tally.sum(sites.values)
        @gain = gain
        @bytes_per_hour = bytes_per_hour
        @trend = trend
      end

      # Whether the gain is of resident bytes, in blocks that were there before.
      def filling? = @trend&.filling? || false
      def steady? = bytes_per_hour.positive?
      def late_gain = subject.late_gain(sites.keys.fetch(0))
      def mapped? = share(sum.mapped_bytes) > 0.5
      def share(bytes) = bytes.fdiv([sum.memory_bytes, 1].max)
      def resident_rate = gain / subject.hours * (filling? ? 1 : 1 - share(sum.nonresident_bytes))

      def new_object_bytes(name = nil)
        own = name ? sites.select { |site, _| subject.lines.class_name(site) == name } : sites
        own.sum { |site, sum| sum.object_bytes.positive? ? subject.new_bytes(site) : 0 }
      end

      def objects_of(names) = sites.sum { |site, own| names.include?(subject.lines.class_name(site)) ? own.objects : 0 }
    end
  end
end
