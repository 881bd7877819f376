# frozen_string_literal: true

module Mwrap
  class Snapshot
    # A snapshot's tables, checked. They stay flat arrays of numbers: an object for each of a million
    # nodes would cost more than the whole report. Each starts with a record of zeros, for "none".
    class Contents
      RUBY = 1
      CORE_METHOD = 2
      EXTENSION_METHOD = 3
      NATIVE = 4
      NOTE = 5

      SITE_WIDTH = 10
      # Where a site's total bytes, allocations, frees, peak bytes and temporary start.
      SITE_FIGURES = 5

      attr_reader :facts, :frames, :nodes, :sites, :ages

      def initialize(sections, facts)
        @facts = facts
        @text = sections.fetch("TEXT")
        total = 0
        @string_ends = table(sections, "STRS", 1, 8_000_000).map { |length| total += length }
        Sections.damaged("its strings do not add up") if total != @text.bytesize
        @frames = table(sections, "FRMS", 4, 8_000_000)
        @nodes = table(sections, "NODE", 2, 8_000_000)
        @sites = table(sections, "SITE", SITE_WIDTH, 2_000_000)
        @ages = table(sections, "AGES", 4, 32_000_000)
        Validation.new(self).check
        freeze
      end

      def string_count = @string_ends.size - 1
      def frame_count = (@frames.size / 4) - 1
      def node_count = (@nodes.size / 2) - 1
      def site_count = (@sites.size / SITE_WIDTH) - 1

      def bytes(string)
        return "" if string.zero?

        start = @string_ends[string - 1]
        @text.byteslice(start, @string_ends[string] - start).to_s
      end

      def text(string) = Facts.text(bytes(string))

      def kind(frame) = @frames[frame * 4]
      def file(frame) = @frames[(frame * 4) + 1]
      def position(frame) = @frames[(frame * 4) + 2]
      def name(frame) = @frames[(frame * 4) + 3]
      def line(frame) = (position(frame) >> 1) ^ -(position(frame) & 1)

      def caller_of(node) = @nodes[node * 2]
      def frame_of(node) = @nodes[(node * 2) + 1]

      def place(site) = @sites[site * SITE_WIDTH]
      def ruby(site) = @sites[(site * SITE_WIDTH) + 1]
      def native(site) = @sites[(site * SITE_WIDTH) + 2]
      def tag(site) = @sites[(site * SITE_WIDTH) + 3]
      def thread(site) = @sites[(site * SITE_WIDTH) + 4]

      # A stack's frames, innermost first.
      def stack(node)
        # @type var frames: Array[Integer]
        frames = []
        until node.zero?
          frames << frame_of(node)
          node = caller_of(node)
        end
        frames
      end

      # Bytes and blocks, each by site.
      def live(min_age)
        bytes = Array.new(site_count + 1, 0)
        blocks = bytes.dup
        4.step(@ages.size - 1, 4) do |at|
          next if @ages[at + 1] < min_age

          bytes[@ages[at]] += @ages[at + 2]
          blocks[@ages[at]] += @ages[at + 3]
        end
        [bytes, blocks]
      end

      def inspect = "#<#{self.class} #{site_count} sites>"

      private

      def table(sections, name, width, limit)
        (Array.new(width, 0) + sections.numbers(name, width: width, limit: limit)).freeze
      end
    end
  end
end
