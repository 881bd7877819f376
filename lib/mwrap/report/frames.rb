# frozen_string_literal: true

module Mwrap
  class Report
    # Names one snapshot's frames, each once and only when asked.
    class Frames
      def initialize(contents, symbolizer)
        @contents = contents
        @symbolizer = symbolizer
        @interpreter = contents.facts.text("interpreter")
        @frames = []
        @texts = []
        @symbols = {}
      end

      def [](frame) = @frames[frame] ||= build(frame)
      def text(string) = @texts[string] ||= @contents.text(string)
      def path(frame) = text(@contents.file(frame))
      def ruby?(frame) = @contents.kind(frame) == Snapshot::Contents::RUBY
      def native?(frame) = @contents.kind(frame) == Snapshot::Contents::NATIVE
      def interpreter?(frame) = native?(frame) && !@interpreter.empty? && path(frame) == @interpreter
      def object(frame) = path(frame).rpartition("/").last

      # A site that Ruby made for itself, with no Ruby code running.
      def ruby_itself?(site)
        @contents.ruby(site).zero? && @contents.thread(site).zero? && interpreter?(@contents.place(site))
      end

      private

      def build(frame)
        return build_native(frame) if native?(frame)

        name = text(@contents.name(frame))
        return Frame.new(name.empty? ? "(unknown)" : name) unless ruby?(frame)

        Frame.new(name.empty? ? nil : name, file: path(frame), line: @contents.line(frame))
      end

      def build_native(frame)
        position = @contents.position(frame)
        name, file, line = symbols(frame)[position]
        return Frame.new(name, file: file, line: line, object: object(frame)) if name

        Frame.new("#{"#{object(frame)}+" unless path(frame).empty?}0x#{position.to_s(16)}")
      end

      # The first frame asked of an object resolves all of that object's.
      def symbols(frame)
        key = object_key(frame)
        @symbols[key] ||= begin
          positions = native_frames.fetch(key).map { |other| @contents.position(other) }
          @symbolizer.resolve(@contents.bytes(key.first), text(key.last), positions, @contents.facts)
        end
      end

      def object_key(frame) = [@contents.file(frame), @contents.name(frame)]

      def native_frames
        @native_frames ||= (1..@contents.frame_count).select { |id| native?(id) }.group_by { |id| object_key(id) }
      end
    end
  end
end
