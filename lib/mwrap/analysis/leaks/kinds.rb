# frozen_string_literal: true

require_relative "../../snapshot/frames"

module Mwrap
  class Leaks
    # Names the lost blocks of a core with no ledger, by their size and by what their first word points to.
    # ext/mwrap_core/plain/kinds.h says how the sites stand for those.
    class Kinds
      # The size is the usable one. Both are nil for the kinds that are beyond the limit.
      Kind = Struct.new(:block_size, :points_to)

      # Its text stands in for a location.
      class Kind
        def to_s
          size = block_size or return "(other kinds: there were too many to tell apart)"
          "#{Units.count(size)} bytes#{" -> #{points_to}" if points_to}"
        end
      end

      TARGETS = [nil, "another block", "a Ruby object"].freeze

      def initialize(contents, symbolizer)
        @contents = contents
        @symbolizer = symbolizer
      end

      # `figures` are the site's direct bytes and blocks, and its indirect ones.
      def of(site, figures)
        frame = @contents.place(site)
        return Kind.new(nil, nil) if @contents.kind(frame) == Snapshot::Contents::NOTE

        Kind.new(figures.values_at(0, 2).compact.sum / figures.values_at(1, 3).compact.sum, target(frame))
      end

      private

      def target(frame)
        return symbol(frame) if @contents.kind(frame) == Snapshot::Contents::NATIVE

        TARGETS.fetch(@contents.line(frame)) { "C++ type #{types.fetch(file(frame))}" }
      end

      def file(frame) = @contents.text(@contents.file(frame))

      def symbol(frame)
        position = @contents.position(frame)
        name = @symbolizer.symbol(@contents.bytes(@contents.file(frame)), @contents.text(@contents.name(frame)),
                                  position, @contents.facts)
        library = File.basename(file(frame))
        name ? "#{name} (#{library})" : "#{library}+0x#{position.to_s(16)}"
      end

      def types
        @types ||= begin
          named = (1..@contents.frame_count).select { |frame| @contents.kind(frame) == Snapshot::Contents::RUBY }
          @symbolizer.type_names(named.select { @contents.line(_1) == TARGETS.size }.map { file(_1) }.uniq)
        end
      end
    end
  end
end
