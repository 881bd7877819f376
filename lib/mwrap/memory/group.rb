# frozen_string_literal: true

module Mwrap
  class Memory
    # What `mwrap memory` prints: the breakdowns of one or more processes, and their sums.
    class Group
      def initialize(memories, limit: Text::LIMIT)
        @memories = memories
        @limit = limit
      end

      def to_h
        { rss: rss, pss: pss, parts: parts, explained_share: Parts.explained_share(parts), estimated: estimated,
          verdicts: @memories.filter_map(&:verdict).uniq, processes: @memories.map(&:to_h) }
      end

      def to_s(width:)
        texts = @memories.map { |memory| memory.to_s(width: width, limit: @limit) }
        (@memories.one? ? texts : [*texts, summary(width)]).join("\n#{"-" * [width, 72].min}\n\n")
      end

      private

      def rss = @memories.sum(&:rss)
      def pss = (@memories.filter_map(&:pss).sum if @memories.all?(&:pss))
      def parts = Parts::LABELS.keys.to_h { |name| [name, @memories.sum { |memory| memory.parts.fetch(name) }] }
      def estimated = @memories.flat_map(&:estimated).uniq

      def summary(width)
        divided = pss&.then { |bytes| Formats::Units.bytes(bytes) } || "not measured"
        heading = "All #{@memories.size} processes: RSS adds up to #{Formats::Units.bytes(rss)}, which counts a " \
                  "shared page in each process that has it. PSS, which divides such pages, is #{divided}."
        Terminal.paragraphs([Terminal.wrap(heading, width), Text.parts_table(parts, estimated, width)])
      end
    end
  end
end
