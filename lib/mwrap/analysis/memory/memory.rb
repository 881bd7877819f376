# frozen_string_literal: true

require_relative "../../snapshot/ended"
require_relative "../../snapshot/features"
require_relative "../../snapshot/snapshot"
require_relative "../../support/mixins"
require_relative "../../support/units"

module Mwrap
  # Where one process's resident memory is. docs/memory.md describes the parts.
  class Memory
    include Printable

    # The snapshot has no breakdown of the RSS.
    class Missing < Error; end

    # `stack` is innermost first, and empty unless stacks were kept.
    Mapping = Struct.new(:location, :resident_bytes, :mapped_bytes, :stack)
    MappedFile = Struct.new(:path, :resident_bytes)
    CodeFile = Struct.new(:path, :iseqs, :bytes)

    # Ruby's instruction sequences. Their bytes are already counted in live malloc and the used slots.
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

    # It collects first, because uncollected garbage would count as live memory and hide fragmentation.
    def self.now(gc: true)
      raise NotTrackingError unless Mwrap.tracking?

      GC.start if gc
      Mwrap.quiet { new(Snapshot.new(Native.measured_snapshot || raise(NotTrackingError))) }
    end

    # Nil if the snapshot has no breakdown.
    def self.find(snapshot)
      snapshot.memory
    rescue Missing
      nil
    end

    def initialize(snapshot)
      @snapshot = snapshot
      @record = Record.new(snapshot)
      @parts = Parts.new(@record, snapshot).to_h.freeze
      @verdict = Verdict.new(@record, @parts, snapshot)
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
      return parts.keys if snapshot.core

      malloc = snapshot.sampled? ? %i[live overhead kept] : %i[overhead kept]
      malloc << :unknown if snapshot.late?
      @record.key?("used_slots") ? malloc : malloc + (%i[heap_used heap_empty] & parts.keys)
    end

    # These lists are sorted with the largest first. `compiled_code` is nil if it was not measured.
    def mappings = @mappings ||= Mwrap.quiet { @record.mappings }
    def files = @record.files
    def compiled_code = @record.compiled_code

    # These are nil if they were not measured.
    def sharing = (@sharing ||= Mwrap.quiet { Sharing.new(snapshot, @record) } if snapshot.sections.key?("SHAR"))
    def container = Container.of(@record)

    # The facts of a core with no ledger, which have glibc's arenas, or nil.
    def glibc = snapshot.core&.then { |core| core unless core.ledger? }

    def inspect = "#<#{self.class} rss=#{rss} #{parts.map { |name, bytes| "#{name}=#{bytes}" }.join(" ")}>"

    def to_h
      Mwrap.quiet do
        { pid: pid, title: snapshot.title, time: snapshot.facts.number("time"), allocator: allocator, rss: rss,
          pss: pss, parts: parts, explained_share: explained_share, estimated: estimated, **@verdict.to_h,
          notes: notes, sharing: sharing&.to_h, container: container&.to_h, **lists }
      end
    end

    private

    def lists
      chunks = glibc&.then { |core| { arenas: core.arenas.map(&:to_h), mapped_chunks: core.mapped_chunks } }
      { mappings: mappings.map(&:to_h), files: files.map(&:to_h), compiled_code: compiled_code&.to_h, **chunks.to_h }
    end

    # Divides the RSS into parts, in resident bytes, that add up to the whole.
    class Parts
      LABELS = {
        live: "live malloc",
        overhead: "malloc's headers and rounding",
        kept: "freed, but kept by the allocator",
        unknown: "unknown: blocks older than tracking, or free space",
        heap_used: "Ruby's heap pages: used slots",
        heap_empty: "Ruby's heap pages: empty slots",
        jit: "JIT code",
        stacks: "stacks",
        mapped: "other anonymous mappings",
        files: "files, with their static data",
        mwrap: "mwrap itself",
        unexplained: "unexplained"
      }.freeze

      def self.explained_share(parts) = 1 - parts.fetch(:unexplained).fdiv([parts.values.sum, 1].max)

      # Of the live bytes under sampling, and so of what the allocator keeps.
      def self.standard_error(parts, sample) = Integer.sqrt(sample * (parts.fetch(:live) + sample))

      # Beside `unknown`, a `kept` of 0 was not measured, and showing it would say that nothing is kept.
      def self.shown(parts) = parts.key?(:unknown) && parts.fetch(:kept).zero? ? parts.except(:kept) : parts

      def initialize(record, snapshot)
        @record = record
        @gc = snapshot.gc
        @late = snapshot.late?
        @knows_pages = !snapshot.why_off(:pages)
      end

      def to_h
        whole = %i[jit stacks mapped files mwrap].to_h { |name| [name, @record[name.name]] }
        known = malloc.merge(heap, whole)
        known.merge(unexplained: @record["rss"] - known.values.sum)
      end

      private

      # Capped, because estimates and blocks made during the reading can exceed the allocator's resident memory.
      def malloc
        live = [@record["live"], @record["malloc"]].min
        overhead = [@record["rounding"], @record["malloc"] - live].min
        rest = @record["malloc"] - live - overhead
        { live: live, overhead: overhead }.merge(@late ? { kept: 0, unknown: rest } : { kept: rest })
      end

      def heap
        pages = @record["heap_pages"]
        return {} if pages.zero? && !@knows_pages

        used = (@record.key?("used_slots") ? @record["used_slots"] : (pages * used_share).round).clamp(0, pages)
        { heap_used: used, heap_empty: pages - used }
      end

      # An estimate: GC.stat counts slots of every size alike, and from 3.4 leaves out wholly empty pages.
      def used_share
        slots, pages = @gc.values_at(:heap_available_slots, :heap_allocated_pages).map(&:to_i)
        return 1.0 unless slots&.positive? && pages&.positive?

        @gc.fetch(:heap_live_slots, slots).fdiv(slots) * (pages - @gc.fetch(:heap_empty_pages, 0)).fdiv(pages)
      end
    end

    # Decides whether unused memory is the main part of a process's RSS, and what to try if it is.
    class Verdict
      # Less than this is normal: any Ruby gathers as much garbage between GCs, and then frees it at once.
      LEAST_BYTES = 16 << 20
      LEAST_SHARE = 0.25
      STANDARD_ERRORS = 3

      TO_TRY = {
        "glibc" => ["Set MALLOC_ARENA_MAX=2, if the program has threads.",
                    "Call malloc_trim(0) after big jobs, or Process.warmup (Ruby 3.3+) after booting.",
                    "Set MALLOC_MMAP_THRESHOLD_=131072, so that large blocks always go back to the kernel.",
                    "Use jemalloc: LD_PRELOAD=libjemalloc.so.2."],
        "jemalloc" => ["Set MALLOC_CONF=background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0.",
                       "Add narenas:2 to MALLOC_CONF, if the program has threads."],
        "tcmalloc" => ["Set TCMALLOC_RELEASE_RATE=10, or TCMALLOC_AGGRESSIVE_DECOMMIT=true.",
                       "Call MallocExtension_ReleaseFreeMemory() after big jobs."],
        "mimalloc" => ["Set MIMALLOC_PURGE_DELAY=0, or before version 2.1 MIMALLOC_DECOMMIT_DELAY=0.",
                       "Call mi_collect(true) after big jobs."]
      }.freeze
      FOR_OTHER_ALLOCATORS = ["See whether the allocator has a setting that returns memory sooner."].freeze
      FOR_HUGE_PAGES = "Turn transparent huge pages off for the process: one live block can pin a whole one."
      FOR_ANY = "Work in smaller batches: it is the peak that stays resident."
      FOR_HEAP = ["Call GC.compact after big jobs, or set GC.auto_compact = true.",
                  "Lower RUBY_GC_HEAP_FREE_SLOTS_MAX_RATIO, so that Ruby releases empty pages sooner.", FOR_ANY].freeze

      def initialize(record, parts, snapshot)
        @record = record
        @parts = parts
        @facts = snapshot.facts
        @bypassed = snapshot.bypassed.any?
      end

      # Live blocks that the ledger never saw look like freed memory: older ones, and those that bypassed the hooks.
      def name
        return if @facts.number("late").positive?
        return :fragmentation if !@bypassed && dominant?(@parts.fetch(:kept) - uncertainty)

        :sparse_heap if dominant?(@parts.fetch(:heap_empty, 0))
      end

      def explanation
        case name
        when :fragmentation
          "This is fragmentation: #{amount(:kept)} has been freed, but the allocator keeps it. " \
          "Live blocks take #{Units.bytes(@parts.fetch(:live))}."
        when :sparse_heap
          "Ruby's heap is sparse: #{amount(:heap_empty)} is empty slots, in pages that Ruby has not released."
        end
      end

      def advice
        return name == :sparse_heap ? FOR_HEAP : [] unless name == :fragmentation

        [*TO_TRY.fetch(@record.allocator, FOR_OTHER_ALLOCATORS),
         (FOR_HUGE_PAGES if @record["huge"] > @parts.fetch(:kept) / 2), FOR_ANY].compact
      end

      def to_h = { verdict: name, explanation: explanation, advice: advice }

      private

      # mwrap's own memory is left out of the RSS, since the process would not otherwise have it.
      def dominant?(unused)
        rss = @record["rss"] - @parts.fetch(:mwrap)
        unused >= LEAST_BYTES && unused >= rss * LEAST_SHARE && unused >= largest_in_use
      end

      def largest_in_use = @parts.except(:kept, :heap_empty, :mwrap, :files).values.max.to_i

      # Bytes that may be live but missing from the ledger, through sampling or drops, and so look freed.
      def uncertainty
        @facts.number("dropped_bytes") + (STANDARD_ERRORS * Parts.standard_error(@parts, @facts.number("sample")))
      end

      def amount(part)
        "#{Units.bytes(@parts.fetch(part))}, or #{100 * @parts.fetch(part) / @record["rss"]}% of the RSS,"
      end
    end

    # Warnings about the accuracy of a breakdown.
    class Notes
      # Smaller shares of the RSS are not worth a remark.
      NOTABLE = 0.05

      def initialize(record, parts, snapshot)
        @record = record
        @parts = parts
        @snapshot = snapshot
      end

      def to_a = [late, bypassed, sampling, dropped, unexplained, untouched, slots, *features, *remarks, *core].compact

      private

      def core = CoreFacts.notes([@snapshot]) { |core| [core.no_ledger, *core.figure_notes] }
      def features = Features.notes([@snapshot], :pages, :heap)

      def late
        return unless @snapshot.late?

        "Tracking began late, so older live blocks cannot be told from free space, and both are unknown. " \
          "Older mappings are unexplained, and there is no verdict. For one, start with `mwrap COMMAND`."
      end

      def bypassed
        names = @snapshot.bypassed
        return if names.empty?

        "Calls to #{names.join(", ")} bypass mwrap: their live blocks look freed, so \"kept by the allocator\" " \
          "may be too high, and there is no verdict on fragmentation."
      end

      def sampling
        return unless @snapshot.sampled?

        sample = @snapshot.facts.number("sample")
        "Blocks were sampled every #{size(sample)}, so the split of the allocator's #{size(@record["malloc"])} " \
          "is an estimate, with a standard error of #{size(Parts.standard_error(@parts, sample))}."
      end

      def dropped
        bytes = @snapshot.facts.number("dropped_bytes")
        "The ledger had no memory for #{size(bytes)} of blocks. Those that are live count as freed." if bytes.positive?
      end

      def unexplained
        return unless notable?(@parts.fetch(:unexplained))
        return "There was no room to record every mapping." if @record["mappings_dropped"].positive?
        if @snapshot.core&.ledger? == false
          return "Without a ledger, what the program mapped for itself is unexplained."
        end

        "Unexplained memory was mapped where mwrap cannot see: by a direct system call, or before tracking began."
      end

      def untouched
        bytes = @snapshot.live_bytes - (@record["live"] - @record["quiet"])
        why = @snapshot.core ? "holds only zeros" : "is not resident: never written, or swapped out"
        "Another #{size(bytes)} of live blocks #{why}." if notable?(bytes)
      end

      def slots
        return if @record.key?("used_slots") || !@parts.key?(:heap_used)
        return "Empty slots were not measured, and count as used." unless @snapshot.gc.key?(:heap_live_slots)

        "Used and empty slots were not measured. They are estimated from GC.stat."
      end

      def remarks
        { "quiet" => "of live malloc was made under Mwrap.quiet, and is in no report.",
          "lazily_freed" => "has been given back lazily, and stays in the RSS until the kernel needs it.",
          "swapped" => "more is in swap." }.filter_map do |key, remark|
          bytes = key == "quiet" ? quiet_bytes : @record[key]
          "#{size(bytes)} #{remark}" if notable?(bytes)
        end
      end

      # One or two samples may be of mwrap's own few bytes.
      def quiet_bytes
        bytes = [@record["quiet"], @parts.fetch(:live)].min
        bytes > @snapshot.facts.number("sample") * Verdict::STANDARD_ERRORS.abs2 ? bytes : 0
      end

      def notable?(bytes) = bytes > @record["rss"] * NOTABLE
      def size(bytes) = Units.bytes(bytes)
    end

    # The breakdowns of one or more processes, and their sums.
    class Group
      # A process below those that were asked, which mwrap does not track.
      Child = Struct.new(:pid, :title, :rss)

      attr_reader :memories, :ended, :children

      def initialize(memories, ended: Ended.new, children: [])
        @children = children
        @memories = memories
        @ended = ended
      end

      def to_h
        { rss: rss, pss: pss, parts: parts, explained_share: Parts.explained_share(parts), estimated: estimated,
          verdicts: @memories.filter_map(&:verdict).uniq, notes: notes, ended: ended.left_out,
          container: container&.to_h, children: children.map(&:to_h),
          processes: @memories.map { |memory| memory.to_h.merge(ended: ended.include?(memory.snapshot)) } }
      end

      def rss = @memories.sum(&:rss)
      def pss = (@memories.filter_map(&:pss).sum if @memories.all?(&:pss))
      def estimated = @memories.flat_map(&:estimated).uniq
      def notes = [ended.note].compact

      # As the newest snapshot saw it, if all are of one host.
      def container
        return unless @memories.uniq { |memory| memory.snapshot.facts.bytes("host") }.one?

        @memories.select(&:container).max_by { |memory| memory.snapshot.time }&.container
      end

      def parts
        names = Parts::LABELS.keys & @memories.flat_map { |memory| memory.parts.keys }
        names.to_h { |name| [name, @memories.sum { |memory| memory.parts.fetch(name, 0) }] }
      end
    end
  end
end

# Last, because reopening the class before it is defined would trigger its autoload, a circular require.
require_relative "record"
require_relative "sharing"
