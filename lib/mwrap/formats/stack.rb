# frozen_string_literal: true

require_relative "labels"

module Mwrap
  module Formats
    # A stack in few lines: the way from the allocation to the application, and then the application's own frames.
    class Stack
      INNERMOST = 12

      def initialize(frames, labels, paths)
        @frames = frames
        @labels = labels
        @paths = paths
        @own = frames.map { |frame| !frame.object && paths.app?(frame.file.to_s) }
        @entry = @own.index(true) || frames.size
      end

      def lines(room)
        @frames.first(1).map { |frame| @labels.frame(frame, room) } + callers(room - 2).map { |line| "  #{line}" }
      end

      private

      def callers(room)
        (1...@frames.size).chunk { |at| shown?(at) }.flat_map do |shown, run|
          frames = run.map { |at| @frames.fetch(at) }
          shown || run.one? ? listed(frames, room) : [folded(frames, room)]
        end
      end

      # An outermost frame with no file is a thread's name.
      def shown?(at) = @own[at] || at < [@entry, INNERMOST].min || (at == @frames.size - 1 && !@frames.fetch(at).file)

      def listed(frames, room)
        frames.chunk(&:label).flat_map do |_, same|
          line = @labels.frame(same.fetch(0), room)
          same.size > 2 ? [line, "(#{same.size - 1} more of the same)"] : [line] * same.size
        end
      end

      # The gems come innermost first, as many as fit.
      def folded(frames, room)
        gems = frames.filter_map { |frame| @paths.gem_name(frame.file.to_s) }.uniq.map { |name| Terminal.escape(name) }
        lines = gems.size.downto(1).map do |count|
          "(#{frames.size} frames in #{gems.first(count).join(", ")}#{", ..." if count < gems.size})"
        end
        lines.find { |line| Labels.width(line) <= room } || "(#{frames.size} more frames)"
      end
    end
  end
end
