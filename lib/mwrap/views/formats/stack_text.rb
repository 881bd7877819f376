# frozen_string_literal: true

require_relative "../../support/extension"
require_relative "../../snapshot/frames"

module Mwrap
  module Formats
    # The text of each row's stack, in one format. Each frame is converted only once.
    class StackText
      # Make the rows first, because this copies the tree. The block returns the text of one frame.
      def initialize(tree, separator, outermost_first: false, &text_of)
        @outermost_first = outermost_first
        @text_of = text_of
        @blank = String.new(encoding: separator.encoding)
        @texts = @blank.dup
        starts = [0, *tree.frames.map { |frame| (@texts << yield(frame) << separator).bytesize }]
        @table = Native::StackTable.new(tree.callers, tree.node_frames, starts, @texts, separator.bytesize)
      end

      # Appends the text of a row's key to `text`. A row that is not of a stack has its key as its only frame.
      def append(text, key)
        return text << @text_of.call(Frame.new(key)) if key.is_a?(String)

        @table.append(text, key, @outermost_first)
      end

      def of(key) = append(@blank.dup, key)

      # Whether any frame of the tree has this character.
      def include?(character) = @texts.include?(character)
    end
  end
end
