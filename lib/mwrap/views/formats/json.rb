# frozen_string_literal: true

require "json"
require_relative "batches"
require_relative "stack_text"

module Mwrap
  module Formats
    # The report as one JSON object, streamed with one row on each line.
    class Json
      # Also escapes DEL and the C1 controls, which JSON allows but a terminal may act on.
      def self.generate(value)
        text = JSON.generate(value)
        return text if text.ascii_only? && !text.include?("\x7F") # Many times as fast as the search below.

        text.gsub(/[\u007F-\u009F]/) { |control| format("\\u%04x", control.ord) }
      end

      def initialize(report)
        @report = report
        @has_trends = report.history?
        @keys = Report::Row::FIGURES.map { |name| %(,"#{name}":) }
      end

      def write(io)
        rows = @report.rows
        io << generate(heading).delete_suffix("}") << ',"rows":['
        write_rows(io, rows)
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

      def locations = @locations ||= StackText.new(@report.tree, Report::Row::ARROW) { inside(generate(_1.label)) }

      def write_rows(io, rows)
        stacks = StackText.new(@report.tree, ",") { |frame| generate(frame.label) } if @report.by == :stack
        Batches.write(io, rows) do |text, row|
          text << (row.equal?(rows.first) ? %(\n{"location":") : %(,\n{"location":"))
          Native.append_figures(locations.append(text, row.key) << '"', @keys, row.figures) << "," << growth(row)
          stacks ? stacks.append(text << ',"stack":[', row.key) << "]}" : text << "}"
        end
      end

      # With no history, it is the same for every row.
      def growth(row) = @has_trends ? inside(generate(row.growth)) : @growth ||= inside(generate(row.growth))

      # Without the quotes or braces around it.
      def inside(json) = json.byteslice(1, json.bytesize - 2).to_s
      def generate(value) = Json.generate(value)
    end
  end
end
