# frozen_string_literal: true

require_relative "../../snapshot/grouping"

module Mwrap
  class Top
    # Adds up the processes' figures by line or by tag.
    class Rows
      SORTS = { memory: :memory_bytes, live: :live_bytes, growth: :bytes_per_hour, change: :change_bytes }.freeze

      # `pid`, `line` and `tag` say where the largest share of the sorted figure is.
      class Row < Tally::Sum
        attr_accessor :location, :change_bytes, :bytes_per_hour, :pid, :line, :tag

        def to_h
          { location: location, **held, change_bytes: change_bytes, bytes_per_hour: bytes_per_hour, pid: pid,
            line: line, tag: tag }
        end
      end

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

      def figure(row) = row.public_send(@figure).to_i

      # Ruby's own memory is large and not the program's doing, so it sorts last unless it grows.
      def rank(row)
        last = row.location == Frames::RUBY_ITSELF && (%i[memory_bytes
                                                          live_bytes].include?(@figure) || figure(row).zero?)
        [last ? 1 : 0, -figure(row), -row.memory_bytes, row.location]
      end

      def parts(member)
        sums = member.sample&.sums or return []
        (sums.keys | member.changes.keys).map do |part|
          row = placed(member.pid, part[0], part[1]) << sums.fetch(part) { Tally::Sum.new }
          row.change_bytes = member.changes.fetch(part, 0)
          row.bytes_per_hour = (member.rates.fetch(part, 0) if member.judged?)
          row
        end
      end

      def placed(pid, line, tag)
        row = Row.new
        row.location = @by == :tag ? tag || Grouping::NO_TAG : line
        row.pid = pid
        row.line = line
        row.tag = tag
        row
      end

      def sum(parts)
        row = lead(parts).then { |lead| placed(lead.pid, lead.line, lead.tag) }
        parts.each { |part| row << part }
        rates = parts.filter_map(&:bytes_per_hour)
        row.change_bytes = parts.sum(&:change_bytes)
        row.bytes_per_hour = (rates.sum if rates.any?)
        row
      end

      def lead(parts)
        process = parts.group_by(&:pid).values.max_by { |own| weight(own) } || parts
        process.max_by { |part| weight([part]) } || parts.fetch(0)
      end

      def weight(parts) = [parts.sum { |part| figure(part) }, parts.sum(&:memory_bytes)]
    end
  end
end
