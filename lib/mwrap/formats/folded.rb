# frozen_string_literal: true

require_relative "../terminal"

module Mwrap
  module Formats
    # `outer;inner 123`, as flame graph tools read it. The number is the figure sorted by.
    class Folded
      def initialize(report)
        @report = report
        @names = {}
      end

      def write(io)
        @report.rows.each do |row|
          figure = @report.figure(row)
          io << "#{row.stack.reverse.map { |label| name(label) }.join(";")} #{figure}\n" unless figure.zero?
        end
      end

      private

      # The format has no escaping.
      def name(label) = @names[label] ||= Terminal.escape(label).tr(";", ":")
    end
  end
end
