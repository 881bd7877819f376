# frozen_string_literal: true

require_relative "../../analysis/memory/memory"
require_relative "arenas"
require_relative "text"

module Mwrap
  module Text
    # The text of one process's breakdown of RSS.
    class MemoryView
      LIMIT = 5
      NO_CODE = "Compiled code was not measured. Mwrap.memory and the snapshot at exit do that, except with Ractors."

      # A table of each part's size and share, with a tilde on the estimates.
      def self.parts_table(parts, estimated, width)
        parts = Memory::Parts.shown(parts)
        rss = [parts.values.sum, 1].max
        rows = parts.map do |name, bytes|
          ["#{"~" if estimated.include?(name)}#{Units.bytes(bytes)}", format("%.1f%%", 100.0 * bytes / rss)]
        end
        Columns.new(%w[resident share], rows, width).lines("part (~ is an estimate)") do |index, room|
          Terminal.wrap(Memory::Parts::LABELS.fetch(parts.keys.fetch(index)), room)
        end
      end

      def initialize(memory, width: WIDTH, limit: LIMIT, ended: false, forks: false)
        @memory = memory
        @forks = forks
        @ended = ended
        @width = width
        @limit = limit
        @labels = Labels.new([memory.snapshot])
      end

      def to_s
        parts = MemoryView.parts_table(@memory.parts, @memory.estimated, @width)
        Terminal.paragraphs([heading, parts, arenas, verdict, *sharing, mappings, files, *code,
                             @memory.notes.flat_map { wrap(_1) }])
      end

      private

      def wrap(text) = Terminal.wrap(text, @width)

      def heading
        share = format("%.1f%%", (@memory.explained_share * 100).floor(1))
        allocator = @memory.allocator == "other" ? "not one that mwrap knows" : @memory.allocator
        [Labels.cut("Process #{@memory.pid}#{" (ended)" if @ended}: #{@memory.snapshot.title}", @width),
         *wrap("#{total}, and #{share} of it is explained. The allocator is #{allocator}.")]
      end

      def total = "#{@memory.snapshot.core ? "The core holds" : "RSS is"} #{Units.bytes(@memory.rss)}"
      def arenas = @memory.glibc&.then { |core| ArenasView.new(core, width: @width, limit: @limit).lines }.to_a

      def verdict
        explanation = @memory.explanation or return []
        advise(explanation, @memory.advice)
      end

      # A process that was not forked shares only files, so it gets this only if it is in swap or has forked.
      def sharing
        sharing = @memory.sharing
        return [] unless sharing && (sharing.parent || sharing.total.swapped.positive? || @forks)

        lines = sharing.lines.map { |line| ["~#{Units.bytes(line.copied_bytes)}", line.location] }
        [shared_parts(sharing), table(%w[copied], "data from before the fork, made at", lines),
         copying(sharing.culprits)]
      end

      def shared_parts(sharing)
        rows = sharing.parts.reject { |_, part| part.sum.zero? }.map do |name, part|
          [*part.map { |bytes| Units.bytes(bytes) }, Memory::Sharing::LABELS.fetch(name)]
        end
        table(%w[shared private copied swapped], "part", rows, 0) +
          (sharing.parent ? wrap("Copied pages are private ones that the parent has too.") : [])
      end

      def copying(culprits)
        return [] if culprits.empty?

        advise("This process has copied ~#{Units.bytes(culprits.sum(&:copied_bytes))} of data that it shared with " \
               "its parent, from #{@labels.path(culprits.fetch(0).location, @width)}.", Memory::Sharing::ADVICE)
      end

      def advise(explanation, all)
        wrap("#{explanation} What to try:") + all.flat_map do |advice|
          Terminal.wrap(advice, @width - 4).each_with_index.map { |line, at| "#{at.zero? ? "  - " : "    "}#{line}" }
        end
      end

      def mappings
        rows = @memory.mappings.map do |row|
          [Units.bytes(row.resident_bytes), Units.bytes(row.mapped_bytes), row.location]
        end
        table(%w[resident mapped], "mapped at", rows)
      end

      def files = table(%w[resident], "file", @memory.files.map { |row| [Units.bytes(row.resident_bytes), row.path] })

      def code
        return [] if @memory.snapshot.core

        code = @memory.compiled_code or return @memory.snapshot.why_off(:heap) ? [] : [wrap(NO_CODE)]
        rows = code.files.map { |row| [Units.bytes(row.bytes), Units.count(row.iseqs), row.path] }
        [wrap("Compiled code takes #{Units.bytes(code.bytes)} of blocks and used slots, " \
              "in #{Units.count(code.count)} instruction sequences."), table(%w[bytes iseqs], "compiled from", rows)]
      end

      # Each row is its figures followed by its path.
      def table(headings, description, rows, limit = @limit)
        return [] if rows.empty?

        shown = limit.zero? ? rows : rows.first(limit)
        columns = Columns.new(headings, shown.map { |row| row.take(headings.size) }, @width)
        lines = columns.lines(description) { |at, room| [@labels.path(shown.fetch(at).fetch(-1), room)] }
        shown.size < rows.size ? lines << "(#{Units.count(rows.size - shown.size)} more)" : lines
      end
    end

    # What `mwrap memory` prints: each process's breakdown, and their sum if there are several.
    class MemoryGroupView
      def initialize(group, width:, limit:)
        @group = group
        @width = width
        @limit = limit
      end

      def to_s
        texts = @group.memories.map do |memory|
          MemoryView.new(memory, width: @width, limit: @limit, ended: @group.ended.include?(memory.snapshot),
                                 forks: @group.memories.size > 1).to_s
        end
        tables = (texts.one? ? texts : [*texts, summary]).join("\n#{"-" * [@width, 72].min}\n\n")
        [tables, *[container, children, *@group.notes].compact.map do |note|
          Terminal.paragraphs([Terminal.wrap(note, @width)])
        end].join("\n")
      end

      private

      def container
        box = @group.container or return
        used, anonymous, cache, kernel, swapped = %i[used anonymous cache kernel swapped].map { Units.bytes(box[_1]) }
        whole = box.limit&.then { "The container uses #{used} of its #{Units.bytes(_1)}" } ||
                "The cgroup, which has no limit, uses #{used}"
        "#{whole}: #{anonymous} for its processes, with any children and others that are not shown; #{cache} of page " \
          "cache, with tmpfs; and #{kernel} in the kernel.#{" #{swapped} more is in swap." if box.swapped.positive?}"
      end

      def children
        all = @group.children
        named = all.first(MemoryView::LIMIT).map { "#{Units.bytes(_1.rss)} in #{_1.pid} (#{_1.title[0, 40]})" }
        return if all.empty?

        "Processes that are not tracked have an RSS of #{Units.bytes(all.sum(&:rss))}: #{named.join(", ")}."
      end

      def summary
        pss = @group.pss&.then { |bytes| Units.bytes(bytes) } || "not measured"
        heading = "All #{@group.memories.size} processes: RSS adds up to #{Units.bytes(@group.rss)}, which counts a " \
                  "shared page in each process that has it. PSS, which divides such pages, is #{pss}."
        table = MemoryView.parts_table(@group.parts, @group.estimated, @width)
        Terminal.paragraphs([Terminal.wrap(heading, @width), table])
      end
    end
  end
end
