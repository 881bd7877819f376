# frozen_string_literal: true

require_relative "report"
%w[record parts verdict notes text group].each { |file| require_relative "memory/#{file}" }

module Mwrap
  # Where one process's resident memory is. docs/memory.md describes the parts.
  class Memory
    # The snapshot has no breakdown.
    class Missing < Error; end

    # `stack` is innermost first, and empty unless stacks were kept.
    Mapping = Struct.new(:location, :resident_bytes, :mapped_bytes, :stack)
    MappedFile = Struct.new(:path, :resident_bytes)
    CodeFile = Struct.new(:path, :iseqs, :bytes)

    # Ruby's instruction sequences. Their bytes lie within live malloc and the used slots.
    class CompiledCode
      attr_reader :files

      def initialize(files)
        @files = files
      end

      def count = files.sum(&:iseqs)
      def bytes = files.sum(&:bytes)
      def to_h = { count: count, bytes: bytes, files: files.map(&:to_h) }
    end

    attr_reader :snapshot, :parts

    # Garbage that is merely waiting would pass for live memory and hide the holes, hence the collection.
    def self.now(gc: true)
      raise NotTrackingError unless Mwrap.tracking?

      GC.start if gc
      Mwrap.quiet { new(Snapshot.new(Native.measured_snapshot || raise(NotTrackingError))) }
    end

    def initialize(snapshot)
      @snapshot = snapshot
      @record = Record.new(snapshot)
      @parts = Parts.new(@record, snapshot.gc).to_h.freeze
      @verdict = Verdict.new(@record, @parts, snapshot.facts)
    end

    def pid = snapshot.pid
    def allocator = @record.allocator
    def rss = @record["rss"]
    def pss = (@record["pss"] if @record.key?("pss"))
    def unexplained = parts.fetch(:unexplained)
    def explained_share = Parts.explained_share(parts)
    def verdict = @verdict.name
    def fragmentation? = verdict == :fragmentation
    def explanation = @verdict.explanation
    def advice = @verdict.advice
    def notes = Notes.new(@record, parts, snapshot).to_a

    # The parts whose figures are estimates.
    def estimated
      malloc = snapshot.sampled? ? %i[live overhead kept] : %i[overhead kept]
      @record.key?("used_slots") ? malloc : malloc + %i[heap_used heap_empty]
    end

    # These are largest first. Compiled code is nil where it was not measured.
    def mappings = @mappings ||= Mwrap.quiet { @record.mappings }
    def files = @record.files
    def compiled_code = @record.compiled_code

    def to_s(width: Formats::Text::WIDTH, limit: Text::LIMIT) = Mwrap.quiet { Text.new(self, width, limit).to_s }
    def inspect = "#<#{self.class} rss=#{rss} #{parts.map { |name, bytes| "#{name}=#{bytes}" }.join(" ")}>"

    def to_h
      Mwrap.quiet do
        { pid: pid, title: snapshot.title, time: snapshot.facts.number("time"), allocator: allocator, rss: rss,
          pss: pss, parts: parts, explained_share: explained_share, estimated: estimated, **@verdict.to_h,
          notes: notes, **lists }
      end
    end

    private

    def lists = { mappings: mappings.map(&:to_h), files: files.map(&:to_h), compiled_code: compiled_code&.to_h }
  end
end
