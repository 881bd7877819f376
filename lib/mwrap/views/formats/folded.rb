# frozen_string_literal: true

require_relative "../../support/terminal"

module Mwrap
  module Formats
    # Folded stacks (`outer;inner 123`), for flame graph tools. The number is the figure of `--sort`.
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

      # The format cannot escape a semicolon, so it is replaced.
      def name(label) = @names[label] ||= Terminal.escape(label).tr(";", ":")
    end
  end
end
