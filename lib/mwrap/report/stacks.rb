# frozen_string_literal: true

module Mwrap
  class Report
    # Joins each site's Ruby and native stacks, and finds the result's node in the report's tree.
    class Stacks
      def initialize(contents, frames, native, tree)
        @contents = contents
        @frames = frames
        @native = native
        @tree = tree
        @numbers = []
        @nodes = [0]
      end

      def node(site)
        @native.kept(site).reverse_each.inject(ruby_part(site)) { |outer, frame| @tree.child(outer, number(frame)) }
      end

      private

      def number(frame) = @numbers[frame] ||= @tree.number(@frames[frame])

      def ruby_part(site)
        return ruby_node(@contents.ruby(site)) unless @contents.ruby(site).zero?

        place = @contents.place(site)
        return @tree.child(0, number(place)) unless @frames.native?(place)

        thread = @contents.thread(site)
        return @tree.add(0, Frame.new("(thread #{@frames.text(thread)})")) unless thread.zero?

        @frames.ruby_itself?(site) ? @tree.add(0, Frame.new(RUBY_ITSELF)) : 0
      end

      # Walks out only as far as the first node already known. Not recursive: a fiber's stack is small.
      def ruby_node(node)
        # @type var unknown: Array[Integer]
        unknown = []
        until @nodes[node]
          unknown << node
          node = @contents.caller_of(node)
        end
        outer = @nodes[node]
        unknown.reverse_each { |inner| outer = @nodes[inner] = @tree.child(outer, number(@contents.frame_of(inner))) }
        outer
      end
    end
  end
end
