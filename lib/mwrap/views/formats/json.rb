# frozen_string_literal: true

require "json"

module Mwrap
  module Formats
    # The report as one JSON object, streamed with one row on each line.
    class Json
      # Also escapes DEL and the C1 controls, which JSON allows but a terminal may act on.
      def self.generate(value)
        JSON.generate(value).gsub(/[\u007F-\u009F]/) { |control| format("\\u%04x", control.ord) }
      end

      def initialize(report)
        @report = report
      end

      def write(io)
        io << generate(heading).delete_suffix("}") << ',"rows":['
        @report.rows.each_with_index { |row, index| io << (index.zero? ? "\n" : ",\n") << generate(fields(row)) }
        io << "\n]}\n"
      end

      private

      def heading
        { by: @report.by, sort: @report.sort, min_age: @report.min_age, diff: @report.diff?,
          estimated: @report.estimated?, objects_estimated: @report.objects_estimated?, notes: @report.notes,
          **@report.total.held, **@report.coverage.to_h,
          processes: @report.snapshots.map { |snapshot| process(snapshot) }, ended: @report.ended.left_out,
          unfinished: @report.unfinished.map(&:to_h) }
      end

      def process(snapshot)
        { pid: snapshot.pid, title: snapshot.title, time: snapshot.facts.number("time"), rss: snapshot.rss,
          **snapshot.total.held, gc: snapshot.gc, ended: @report.ended.include?(snapshot) }
      end

      def fields(row) = @report.by == :stack ? row.to_h.merge(stack: row.stack) : row.to_h
      def generate(value) = Json.generate(value)
    end
  end
end
