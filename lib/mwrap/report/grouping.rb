# frozen_string_literal: true

module Mwrap
  class Report
    # Gives each site of one snapshot its row's key.
    class Grouping
      NO_TAG = "(no tag)"
      NO_NATIVE_STACK = "(no native stack)"

      # Not the title, which servers keep changing.
      def self.process(facts) = "#{facts.number("pid")}@#{facts.text("host")}"

      def initialize(contents, by, tree, symbolizer)
        @contents = contents
        @by = by
        @frames = Frames.new(contents, symbolizer)
        @paths = Paths.new(contents.facts.libraries)
        @app_lines = AppLines.new(contents, @frames, @paths)
        @native = NativeStack.new(contents, @frames)
        @stacks = Stacks.new(contents, @frames, @native, tree)
        @keys = []
      end

      def ruby_itself?(site) = @frames.ruby_itself?(site)

      def tag(site) = (@frames.text(@contents.tag(site)) unless @contents.tag(site).zero?)

      def key(site)
        case @by
        when :stack then @stacks.node(site)
        when :tag then tag(site) || NO_TAG
        when :process then process
        when :native then function(site)
        else @frames.ruby_itself?(site) ? RUBY_ITSELF : frame_key(blamed(site))
        end
      end

      private

      def process = @process ||= Grouping.process(@contents.facts).freeze

      def function(site)
        return RUBY_ITSELF if @frames.ruby_itself?(site)

        frame = @native.culprit(site)
        frame ? (@keys[frame] ||= @frames[frame].function.freeze) : NO_NATIVE_STACK
      end

      # With no line of the application in the stack, the site's own place is the best there is.
      def blamed(site)
        frame = @by == :app ? @app_lines[@contents.ruby(site)] : 0
        frame.zero? ? @contents.place(site) : frame
      end

      def frame_key(frame)
        @keys[frame] ||= (@frames.ruby?(frame) ? ruby_key(frame) : other_key(frame)).freeze
      end

      def ruby_key(frame)
        path = @frames.path(frame)
        case @by
        when :gem then @paths.owner(path)
        when :file then path
        else "#{path}:#{@contents.line(frame)}"
        end
      end

      def other_key(frame)
        path = @frames.path(frame)
        return @frames[frame].label if path.empty? || @by == :line || @by == :app

        @by == :file ? path : @paths.gem_name(path) || @frames.object(frame)
      end
    end
  end
end
