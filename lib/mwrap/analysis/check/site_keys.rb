# frozen_string_literal: true

require_relative "../../snapshot/frames"

module Mwrap
  class Check
    # Gives a snapshot's sites keys that stay the same in later snapshots. A key is an Integer hash, so storing it keeps
    # no object alive. Its bits are, from the highest: identity, line and kind.
    class SiteKeys
      STACK = 0
      LINE = 1
      PROCESS = 2
      CLASS = 3
      # The kind of a stack inside the interpreter, with no Ruby code running.
      RUBY_ITSELF = 4
      # The kind of a part of the RSS.
      PART = 5
      MAPPED_STACK = 6
      MAPPED_LINE = 7
      KINDS = 8
      LINES = 1 << 22
      IDENTITIES = 1 << 36

      def self.key(kind, identity, line = identity.hash >> 36)
        ((((identity.hash % IDENTITIES) * LINES) + (line % LINES)) * KINDS) + kind
      end

      def self.line(key) = key / KINDS % LINES
      def self.class?(key) = key % KINDS == CLASS
      def self.part?(key) = key % KINDS == PART
      def self.mapped?(key) = key % KINDS >= MAPPED_STACK
      def self.ruby_itself?(key) = key % KINDS == RUBY_ITSELF

      attr_reader :snapshot

      def initialize(snapshot)
        @snapshot = snapshot
        @contents = snapshot.contents
        @frames = Frames.new(@contents, Symbolizer.new)
        @frame_hashes = []
      end

      # The Sum of each site that has blocks or mappings. Objects are counted exactly, by the census.
      def live = @live ||= Tally.new.add(@contents) { |site| site unless @contents.kind_of(site) == :object }.sums
      def mapped?(site) = @contents.kind_of(site) == :mapped

      # A site counts towards its stack, its line and the process, because a leak may be spread over many stacks.
      # Nodes have the ledger's own numbers, so those stay the same too.
      def keys(site)
        place = frame_hash(@contents.place(site)) + (mapped?(site) ? 1 : 0)
        stack = [place, @contents.ruby(site), @contents.native(site)]
        return [SiteKeys.key(RUBY_ITSELF, stack)] if @frames.ruby_itself?(site)
        return [SiteKeys.key(MAPPED_STACK, stack, place), SiteKeys.key(MAPPED_LINE, place, place)] if mapped?(site)

        [SiteKeys.key(STACK, stack, place), SiteKeys.key(LINE, place, place), PROCESS]
      end

      private

      def frame_hash(frame)
        @frame_hashes[frame] ||= [@contents.kind(frame), @contents.bytes(@contents.file(frame)),
                                  @contents.position(frame), @contents.bytes(@contents.name(frame))].hash
      end
    end
  end
end
