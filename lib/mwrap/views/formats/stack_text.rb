# frozen_string_literal: true

require_relative "../../support/extension"
require_relative "../../snapshot/frames"

module Mwrap
  module Formats
    # The text of each row's stack, in one format. Each frame is converted only once.
    class StackText
      # Make the rows first, because this copies the tree. The block returns the text of one frame.
      def initialize(tree, separator, outermost_first: false, &text_of)
        @separator = separator
        @outermost_first = outermost_first
        @text_of = text_of
        @callers = tree.callers.pack("L*")
        @frames = tree.node_frames.pack("L*")
        @texts = String.new(encoding: separator.encoding)
        @starts = [0, *tree.frames.map { |frame| (@texts << yield(frame) << separator).bytesize }].pack("L*")
      end

      # Returns a new String for each of these rows' keys. A row that is not of a stack has its key as its only frame.
      def of(keys)
        return keys.map { |key| @text_of.call(Frame.new(key.to_s)).dup } if keys.first.is_a?(String)

        Native.join_stacks(keys.pack("L*"), @callers, @frames, @starts, @texts, @separator.bytesize, @outermost_first)
      end
    end
  end
end
