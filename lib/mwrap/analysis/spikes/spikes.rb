# frozen_string_literal: true

require_relative "../../snapshot/features"
require_relative "../../snapshot/snapshot"
require_relative "../../support/units"
require_relative "lines"
require_relative "unfinished"

module Mwrap
  # The requests and jobs that needed most memory at once, in some processes.
  class Spikes
    # Beside tagged work, what was not tagged is a row only if this much of its peak has gone since.
    LEAST_UNTAGGED = 32 << 20
    ESTIMATES = "Figures are estimates, from sampling. Ruby's objects count as far as they survive a GC."
    UNTAGGED = "Work with no tag, as in a thread that a request starts, shows only once a GC has freed its memory."
    NO_TAGS = "Nothing was tagged, so each row is a whole process at its peak. To name requests and jobs, add the " \
              "middleware or use `Mwrap.tag`."

    QUERY_CACHE = "Its rows came through Active Record's query cache, which keeps each result until the request or " \
                  "job ends, even if it works in batches. `ActiveRecord::Base.uncached { ... }` avoids that."

    # One run, or with no tag, the peak of one process.
    class Row
      MOST_LINES = 5

      attr_reader :snapshot, :run

      # The block gives the process's Lines.
      def initialize(snapshot, run, &lines)
        @snapshot = snapshot
        @run = run
        @lines_of = lines
      end

      def tag = run.tag
      def pid = snapshot.pid
      def peak_bytes = run.peak_bytes
      def lines = @lines ||= @lines_of.call.of(run).first(MOST_LINES)
      def running? = !tag.nil? && !run.finished
      def location = lines.first&.location
      def innermost = lines.first(1).flat_map(&:frames).filter_map(&:source).first

      # Whether most of the peak was made while the query cache was being filled.
      def query_cache?
        cached = lines.select { |line| line.frames.any? { |frame| frame.name&.match?(/QueryCache.*#cache_sql\z/) } }
        cached.sum(&:peak_bytes) * 2 > peak_bytes
      end

      # Whether so much may be missing from the peak that a reader should know.
      def unsure? = run.unsure_bytes > [peak_bytes / 2, LEAST_UNTAGGED].max

      def to_h
        { tag: tag, peak_bytes: peak_bytes, location: location, stack: lines.first&.stack.to_a, pid: pid,
          time: run.peak_time, **run.to_h.slice(:finished, :started, :seconds, :allocated_bytes, :unsure_bytes),
          lines: lines.map { |line| line.to_h.except(:frames, :retained_bytes) } }
      end
    end

    attr_reader :snapshots

    # The Unfinished processes of the folders that were read.
    attr_accessor :unfinished

    def initialize(snapshots, symbolizer = Symbolizer.new)
      @snapshots = snapshots
      @symbolizer = symbolizer
      @unfinished = []
    end

    def tagged? = @snapshots.any? { |snapshot| snapshot.runs.tags.any? || snapshot.runs.running.any? }

    # Largest first.
    def rows
      @rows ||= in_order(tagged_rows + @snapshots.filter_map { |snapshot| untagged_row(snapshot) })
    end

    def tagged_rows = in_order(@snapshots.flat_map { |snapshot| runs_of(snapshot) })

    # The first rows, with any that are still running or may be larger than they seem. 0 gives all.
    def top(limit)
      return rows if limit.zero?

      rows.first(limit) | rows.select(&:running?).first(limit) | rows.select(&:unsure?).first(limit)
    end

    def notes
      [*Unfinished.notes(@unfinished), query_cache, *(tagged? ? [ESTIMATES, UNTAGGED] : [NO_TAGS]), unsure,
       objects_absent, left_out, *Features.notes(@snapshots, :pages, :frames),
       *CoreFacts.notes(@snapshots, &:gaps)].compact
    end

    def to_h(limit = 0)
      { rows: top(limit).map(&:to_h), unfinished: @unfinished.map(&:to_h), estimated: true, notes: notes }
    end

    private

    def in_order(rows) = rows.sort_by { |row| [-row.peak_bytes, row.pid] }

    def runs_of(snapshot)
      lines = nil #: Lines?
      snapshot.runs.tagged.map do |run|
        Row.new(snapshot, run) { lines ||= Lines.new(snapshot.runs.contents, @symbolizer) }
      end
    end

    # Beside tagged work, what a process loaded at boot is no spike.
    def untagged_row(snapshot)
      holdings = untagged_holdings(snapshot.contents)
      holdings = holdings.each { |one| one.peak_bytes -= one.live_bytes }.select { _1.peak_bytes.positive? } if tagged?
      peak = holdings.sum(&:peak_bytes)
      return if peak < (tagged? ? LEAST_UNTAGGED : 1)

      Row.new(snapshot, whole_run(snapshot, peak, holdings)) { Lines.new(snapshot.contents, @symbolizer) }
    end

    def untagged_holdings(contents)
      frames = Frames.new(contents, @symbolizer)
      live = contents.live(0).first
      sites = (1..contents.site_count).select { |site| contents.peak_bytes(site).positive? && contents.tag(site).zero? }
      sites.reject { |site| frames.ruby_itself?(site) }.map do |site|
        Snapshot::Runs::Holding.new(site, contents.kind_of(site), contents.peak_bytes(site), live[site])
      end
    end

    def whole_run(snapshot, peak, holdings)
      facts = snapshot.facts
      time = facts.number("peak_time")
      Snapshot::Runs::Run.new(nil, 0, facts.at_exit?, facts.number("started"), nil,
                              time.zero? ? facts.number("time") : time, nil, 0, peak, 0, holdings)
    end

    def query_cache = rows.first&.then { |row| "#{row.tag || "The first row"}: #{QUERY_CACHE}" if row.query_cache? }

    def unsure
      "`up to` adds objects that no GC saw. They took free slots, and may all be garbage." if rows.any?(&:unsure?)
    end

    def objects_absent
      "Ruby's objects were not recorded, and are in no figure." if @snapshots.any? { _1.facts.number("objects").zero? }
    end

    def left_out
      count = @snapshots.sum { |snapshot| snapshot.facts.number("runs_left_out") }
      "#{Units.count(count)} runs have no figures, because too many were open at once." if count.positive?
    end
  end
end
