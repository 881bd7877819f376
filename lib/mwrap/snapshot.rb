# frozen_string_literal: true

require_relative "../mwrap"

module Mwrap
  # One process at one moment. It holds the bytes of a *.mwrap file, and parses them when first
  # asked. All its work is quiet, so that looking at one snapshot does not show in the next.
  class Snapshot
    # The bytes are not a snapshot that this version can read.
    class Invalid < Error; end

    Mwrap.quiet do
      require_relative "terminal"
      %w[contents difference facts sections validation].each { |file| require_relative "snapshot/#{file}" }
    end

    def self.load(path)
      Mwrap.quiet { new(Sections.read(path)).tap(&:contents) }
    rescue Invalid => e
      raise Invalid, "#{Facts.text(File.path(path))}: #{e.message}", cause: nil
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
    def live_bytes = Mwrap.quiet { contents.live(0).first.sum }
    def live_blocks = Mwrap.quiet { contents.live(0).last.sum }

    def rows(by: :line, sort: :live, min_age: 0)
      Mwrap.quiet { report(by: by, sort: sort, min_age: min_age).rows }
    end

    def memory = Mwrap.quiet { @parsed[:memory] ||= Memory.new(self) }
    def to_s = Mwrap.quiet { report.to_s }
    def inspect = "#<#{self.class} #{@bytes.bytesize} bytes>"

    def -(other)
      raise TypeError, "only a snapshot can be subtracted from a snapshot" unless other.is_a?(Snapshot)

      Mwrap.quiet { Difference.new(other, self) }
    end

    # A reader sees the old file or the new one, never part of one.
    def save(path)
      Mwrap.quiet do
        unfinished = "#{File.path(path)}.#{Process.pid}-#{Thread.current.object_id}.tmp"
        File.open(unfinished, "wbx") { |file| replace(path, file) }
      end
      self
    end

    # The rest is for mwrap's own views.

    def sections = Mwrap.quiet { @parsed[:sections] ||= Sections.new(@bytes) }
    def facts = Mwrap.quiet { @parsed[:facts] ||= Facts.new(sections.fetch("PROC")) }
    def contents = Mwrap.quiet { @parsed[:contents] ||= Contents.new(sections, facts) }

    def report(before: nil, by: :line, sort: :live, min_age: 0)
      require_relative "report"
      Report.new([Report::History.new(self)], before: before && [before], by: by, sort: sort, min_age: min_age)
    end

    private

    def replace(path, file)
      file.write(@bytes)
      file.fsync
      File.rename(file.path, path)
    rescue SystemCallError
      File.unlink(file.path)
      raise
    end
  end
end
