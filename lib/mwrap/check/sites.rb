# frozen_string_literal: true

module Mwrap
  class Check
    # Gives the sites of a snapshot keys that hold from one snapshot to the next. A key is a hash of
    # what it stands for, so that remembering it keeps no object alive. From the top, its bits
    # are of its identity, its line and its kind.
    class Sites
      STACK = 0
      LINE = 1
      PROCESS = 2
      CLASS = 3
      # A stack with no Ruby code running, in Ruby's own library.
      RUBY_ITSELF = 4
      KINDS = 8
      LINES = 1 << 22
      IDENTITIES = 1 << 36

      def self.key(kind, identity, line = identity.hash >> 36)
        ((((identity.hash % IDENTITIES) * LINES) + (line % LINES)) * KINDS) + kind
      end

      def self.line(key) = key / KINDS % LINES
      def self.class?(key) = key % KINDS == CLASS
      def self.ruby_itself?(key) = key % KINDS == RUBY_ITSELF

      attr_reader :snapshot

      def initialize(snapshot)
        @snapshot = snapshot
        @contents = snapshot.contents
        @frames = Report::Frames.new(@contents, Symbolizer.new)
        @frame_hashes = []
        @node_hashes = [0]
      end

      # Yields each site that has live blocks, with its bytes and blocks.
      def each_live
        bytes, blocks = @contents.live(0)
        blocks.each_with_index { |count, site| yield site, bytes.fetch(site), count if count.positive? }
      end

      # A site counts for its stack, its line and the process: a leak may be spread over many stacks.
      def keys(site)
        place = frame_hash(@contents.place(site))
        stack = [place, node_hash(@contents.ruby(site)), node_hash(@contents.native(site))]
        return [Sites.key(RUBY_ITSELF, stack)] if @frames.ruby_itself?(site)

        [Sites.key(STACK, stack, place), Sites.key(LINE, place, place), PROCESS]
      end

      private

      def frame_hash(frame)
        @frame_hashes[frame] ||= [@contents.kind(frame), @contents.bytes(@contents.file(frame)),
                                  @contents.position(frame), @contents.bytes(@contents.name(frame))].hash
      end

      def node_hash(node)
        # @type var unknown: Array[Integer]
        unknown = []
        until @node_hashes[node]
          unknown << node
          node = @contents.caller_of(node)
        end
        unknown.reverse_each.inject(@node_hashes[node]) do |outer, inner|
          @node_hashes[inner] = [outer, frame_hash(@contents.frame_of(inner))].hash
        end
      end
    end
  end
end
