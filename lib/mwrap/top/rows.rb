# frozen_string_literal: true

module Mwrap
  class Top
    # Adds up the processes' figures by line or by tag.
    class Rows
      SORTS = { live: :live_bytes, growth: :bytes_per_hour, change: :change_bytes }.freeze

      # `pid`, `line` and `tag` are those that have most of the figure that is sorted by.
      Row = Struct.new(:location, :live_bytes, :live_blocks, :change_bytes, :bytes_per_hour, :pid, :line, :tag)

      def initialize(members, by, sort)
        @members = members
        @by = by
        @figure = SORTS.fetch(sort)
      end

      def to_a
        all = @members.flat_map { |member| parts(member) }
        all.group_by(&:location).values.map { |parts| sum(parts) }.sort_by { |row| rank(row) }
      end

      private

      # Ruby's own memory is large and nobody's fault, so it comes last unless it grows.
      def rank(row)
        figure = row[@figure].to_i
        last = row.location == Report::RUBY_ITSELF && (@figure == :live_bytes || figure.zero?)
        [last ? 1 : 0, -figure, -row.live_bytes, row.location]
      end

      def parts(member)
        sample = member.sample or return []
        (sample.bytes.keys | member.changes.keys).map do |part|
          line, tag = part
          Row.new(@by == :tag ? tag || Report::Grouping::NO_TAG : line, sample.bytes[part], sample.blocks[part],
                  member.changes.fetch(part, 0), (member.rates.fetch(part, 0) if member.judged?), member.pid, line, tag)
        end
      end

      def sum(parts)
        lead = lead(parts)
        rates = parts.filter_map(&:bytes_per_hour)
        Row.new(lead.location, parts.sum(&:live_bytes), parts.sum(&:live_blocks), parts.sum(&:change_bytes),
                (rates.sum if rates.any?), lead.pid, lead.line, lead.tag)
      end

      def lead(parts)
        process = parts.group_by(&:pid).values.max_by { |own| weight(own) } || parts
        process.max_by { |part| weight([part]) } || parts.fetch(0)
      end

      def weight(parts) = [parts.sum { |part| part[@figure].to_i }, parts.sum(&:live_bytes)]
    end
  end
end
