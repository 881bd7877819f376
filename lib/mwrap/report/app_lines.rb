# frozen_string_literal: true

module Mwrap
  class Report
    # Finds the innermost frame of the application's own code in each Ruby stack.
    class AppLines
      def initialize(contents, frames, paths)
        @contents = contents
        @frames = frames
        @paths = paths
        @file_roles = []
      end

      # A frame, or 0 if the stack has none.
      def [](node) = (@answers ||= answers)[node]

      private

      # Callers come first, so one pass lets each node inherit its caller's answer.
      def answers
        roles = Array.new(@contents.frame_count + 1) { |frame| role(frame) }
        nodes = @contents.nodes
        answers = [0]
        1.upto(@contents.node_count) do |node|
          outer = answers[nodes[node * 2]]
          frame = nodes[(node * 2) + 1]
          role = roles[frame]
          answers << (role == :app || (role == :template && unopposed?(frame, outer)) ? frame : outer)
        end
        answers
      end

      # What a template holds is its compiled code, and the line that had it compiled is to blame.
      def unopposed?(template, outer) = outer.zero? || @contents.file(outer) == @contents.file(template)

      def role(frame)
        return :other unless @frames.ruby?(frame)

        @file_roles[@contents.file(frame)] ||= file_role(@frames.path(frame))
      end

      def file_role(path)
        return :other unless @paths.app?(path)

        @paths.template?(path) ? :template : :app
      end
    end
  end
end
