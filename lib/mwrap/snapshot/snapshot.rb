# frozen_string_literal: true

module Mwrap
  # One process at one moment. It holds the bytes of a *.mwrap file, and parses them on first use. All its work runs
  # under Mwrap.quiet, so that reading one snapshot does not show in the next.
  class Snapshot
    # The bytes are not a snapshot that this version can read.
    class Invalid < Error; end

    # Quiet, so that loading these files does not show in a snapshot.
    Mwrap.quiet do
      require_relative "../support/atomic_file"
      require_relative "../support/mixins"
      require_relative "contents"
      require_relative "core_facts"
      require_relative "runs"
      require_relative "tally"
    end

    include Analyzable
    include Printable

    # Takes a snapshot of this process.
    def self.take = Mwrap.quiet { new(Native.snapshot || raise(NotTrackingError)) }

    def self.load(path)
      Mwrap.quiet { new(Sections.read(path)).tap(&:contents) }
    rescue Invalid => e
      raise Invalid, "#{Terminal.utf8(File.path(path))}: #{e.message}", cause: nil
    end

    def initialize(bytes)
      @bytes = bytes.frozen? ? bytes : bytes.dup.freeze
      @parsed = {}
      freeze
    end

    def pid = facts.number("pid")
    def title = facts.text("title")
    def time = Time.at(0, facts.number("time"), :millisecond)
    def rss = facts.number("rss")
    def gc = Mwrap.quiet { facts.gc }
    def sampled? = facts.number("sample").positive?
    def late? = facts.number("late").positive?
    def bypassed = facts.text("bypassed").split(",").map(&:strip)
    def objects_sampled? = facts.number("objects") > 1
    def live_bytes = total.live_bytes
    def live_blocks = total.live_blocks
    def object_bytes = total.object_bytes
    def objects = total.objects
    def mapped_bytes = contents.mapped_bytes
    def memory_bytes = total.memory_bytes

    def inspect = "#<#{self.class} #{@bytes.bytesize} bytes>"

    # Replaces the file atomically.
    def save(path)
      Mwrap.quiet { AtomicFile.write(File.path(path)) { |file| file.write(@bytes) } }
      self
    end

    # The methods below are internal.

    # Why one of Features was off in the process, or nil.
    def why_off(feature) = facts.text("off.#{feature}").then { |reason| reason unless reason.empty? }

    # Nil unless the snapshot was made from a core.
    def core = (CoreFacts.new(facts) if facts.number("core").positive?)

    def sections = Mwrap.quiet { @parsed[:sections] ||= Sections.new(@bytes) }
    def facts = Mwrap.quiet { @parsed[:facts] ||= sections.facts }
    def contents = Mwrap.quiet { @parsed[:contents] ||= Contents.new(sections, facts) }
    def runs = Mwrap.quiet { @parsed[:runs] ||= Runs.new(sections, contents) }
    def total = Mwrap.quiet { @parsed[:total] ||= Tally.total(contents) }

    # The numbers by which a heap dump of the same process knows these sites. Mappings have none.
    def ledger_numbers(sites) = sites.filter_map { |site| all_ledger_numbers[site - 1] }

    # The reverse, for the sites of blocks.
    def block_site(ledger_number) = all_ledger_numbers.first(contents.block_sites).index(ledger_number)&.succ

    private

    def all_ledger_numbers = @parsed[:numbers] ||= read_ledger_numbers

    def read_ledger_numbers
      return [] unless sections.key?("SNUM")

      steps = sections.numbers("SNUM", width: 1, limit: 2 * Contents::MAX_SITES)
      [steps.first(contents.block_sites), steps.drop(contents.block_sites)].flat_map do |of_one_kind|
        number = 0
        of_one_kind.map { |step| number += step }
      end
    end
  end
end
