# frozen_string_literal: true

module Mwrap
  class Top
    # One snapshot, boiled down to figures by [line, tag], so that many can be kept.
    class Sample
      attr_reader :time, :bytes, :blocks

      def initialize(snapshot, min_age, symbolizer)
        @time = snapshot.facts.number("time")
        @bytes = Hash.new(0)
        @blocks = Hash.new(0)
        contents = snapshot.contents
        lines = Report::Grouping.new(contents, :line, Report::CallTree.new, symbolizer)
        bytes, blocks = contents.live(min_age)
        blocks.each_with_index do |count, site|
          next if count.zero?

          part = [lines.key(site).to_s, lines.tag(site)] # : part
          @bytes[part] += bytes[site]
          @blocks[part] += count
        end
      end

      def live_bytes = @bytes.values.sum
    end
  end
end
