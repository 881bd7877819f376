# frozen_string_literal: true

require_relative "../../support/terminal"
require_relative "batches"
require_relative "stack_text"

module Mwrap
  module Formats
    # Folded stacks (`outer;inner 123`), for flame graph tools. The number is the figure of `--sort`.
    class Folded
      def initialize(report)
        @report = report
      end

      def write(io)
        rows = @report.rows
        stacks = StackText.new(@report.tree, ";", outermost_first: true) { |frame| name(frame) }
        Batches.write(io, rows) do |text, row|
          figure = @report.figure(row)
          stacks.append(text, row.key) << " #{figure}\n" unless figure.zero?
        end
      end

      private

      # The format cannot escape a semicolon, so it is replaced.
      def name(frame) = Terminal.escape(frame.label).tr(";", ":")
    end
  end
end
