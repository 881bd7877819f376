# frozen_string_literal: true

require_relative "../support/units"

module Mwrap
  # What a snapshot that was made from a core says about that core, and what a reader should know of it.
  class CoreFacts
    # The bytes are those of whole chunks. `address` is 0 for the main arena.
    Arena = Struct.new(:address, :used_bytes, :used_blocks, :cached_bytes, :free_bytes, :top_bytes)

    RESIDENT = "A core does not say what was resident. Its pages count if they hold anything but zeros, and it " \
               "lacks the libraries' code."
    NO_GC = "No GC ran first, so garbage counts as live."

    # The distinct notes of the snapshots that are of cores. The block picks them from each.
    def self.notes(snapshots, &) = snapshots.filter_map(&:core).flat_map(&).compact.uniq

    def initialize(facts)
      @facts = facts
    end

    def ledger? = @facts.text("core.no_ledger").empty?

    # Whether a block may seem lost only because the pointer to it could not be read.
    def lacks_pointers? = number("missing").positive?

    # The signal that the process died of, as "SIGSEGV", or nil. gcore records those that stop a process.
    def signal
      name = Signal.signame(number("signal").clamp(0, 64)).to_s
      "SIG#{name}" if %w[ABRT BUS FPE ILL QUIT SEGV SYS XCPU XFSZ].include?(name)
    end

    # These two are of a core with no ledger.
    def arenas
      Array.new(@facts.number("arenas").clamp(0, 4096)) do |index|
        Arena.new(*Arena.members.map { |key| @facts.number("arena.#{index}.#{key}") })
      end
    end

    def mapped_chunks = { used_bytes: @facts.number("mapped.bytes"), used_blocks: @facts.number("mapped.blocks") }

    def figure_notes = ["#{RESIDENT} #{NO_GC if ledger?}".strip, *gaps]

    # What is missing from the core, or could not be read.
    def gaps = [missing, no_notes, unread, broken_lists, other_allocator].compact

    def no_ledger
      return if ledger?

      "The blocks are read from glibc's heap, and have no lines, because #{@facts.text("core.no_ledger")}."
    end

    private

    def number(key) = @facts.number("core.#{key}")
    def size(key) = Units.bytes(number(key))

    def missing
      if number("cut").positive?
        lost = ", so #{size("missing")} of the process's writable memory is missing" if lacks_pointers?
        "The core is cut short by #{size("cut")}#{lost}. The usual causes are `ulimit -c`, systemd's ProcessSizeMax " \
          "and a full disk."
      elsif lacks_pointers?
        "The process's coredump_filter, or MADV_DONTDUMP, left #{size("missing")} of its memory out of the core."
      end
    end

    def no_notes
      return if number("threads").positive? && number("files").positive?

      "The core has lost its list of files or of threads, so libraries have no names, and a few blocks that only " \
        "registers point to may seem lost."
    end

    def unread
      return if number("unread").zero?

      "#{size("unread")} of the heap could not be walked, so its blocks are in no figure, and cannot be found lost. " \
        "A chunk's header was overwritten, a thread was in the middle of malloc, or the core lacks a part."
    end

    def broken_lists
      return if number("broken_lists").zero?

      "A list of freed blocks is damaged, as by a write after free or a double free. The rest of it counts as live, " \
        "and may seem lost."
    end

    def other_allocator
      name = @facts.text("core.other_allocator")
      "The process has loaded #{name} too. Its blocks are in no figure." unless name.empty?
    end
  end
end
