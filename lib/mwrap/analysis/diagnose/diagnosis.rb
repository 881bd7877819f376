# frozen_string_literal: true

require_relative "../growth/coverage"
require_relative "bloat"
require_relative "growers"
require_relative "losses"
require_relative "notes"
require_relative "subject"

module Mwrap
  # What is wrong with some processes' memory, and what to do. docs/guide.md gives its rules.
  class Diagnosis
    KILLED = "This was still running at the last news of its process."
    SPIKES_SHARE = 0.75

    attr_reader :subjects

    # Of a folder, or of single snapshots. `cores` has the CoreFile of each that is from one.
    def self.of(histories, unfinished: [], cores: {})
      symbolizer = Symbolizer.new
      subjects = histories.map { |history| Subject.of(history, symbolizer) }
      losses = subjects.filter_map { |subject| cores[subject.snapshot]&.then { |core| Losses.new(subject, core) } }
      new(subjects, unfinished: unfinished, losses: losses)
    end

    # `evidence` is from the processes themselves, if they could be asked.
    def initialize(subjects, evidence: nil, unfinished: [], losses: [])
      @subjects = subjects
      @evidence = evidence
      @unfinished = unfinished
      @losses = losses
      @growers = Growers.new(subjects, evidence || Evidence.new)
    end

    def snapshots = subjects.map(&:snapshot)
    def seconds = subjects.map { |subject| subject.series.seconds }.max.to_f
    def watched? = subjects.any?(&:watched?)

    # Largest first.
    def findings = @findings ||= (growth + lost + bloat).sort_by { |finding| -finding.bytes }

    # What the RSS gained that is in no row and no finding.
    def unexplained_bytes = [coverage.unexplained_bytes - explained_beside_rows, 0].max

    # Nil if there were too few snapshots to see any growth.
    def smallest_visible_bytes = ([coverage.smallest_visible_bytes, *subjects.map(&:least_gain)].max if watched?)

    # What is unexplained, and what could not be seen.
    def notes
      [*Spikes::Unfinished.notes(@unfinished), *coverage_notes, *@growers.notes, minor_note, *@evidence&.notes.to_a,
       *@losses.flat_map(&:notes).uniq, *CoreFacts.notes(snapshots, &:figure_notes),
       *Notes.new(self, asked: !@evidence.nil?).to_a].compact
    end

    def to_h
      { findings: findings.map(&:to_h), unexplained_bytes: unexplained_bytes,
        smallest_visible_bytes: smallest_visible_bytes, seconds: seconds, pids: subjects.map(&:pid), notes: notes }
    end

    private

    def lost = @lost ||= Finding.join(@losses.flat_map(&:findings))
    def bloats = @bloats ||= subjects.map { |subject| Bloat.new(subject) }
    def bloat = @bloat ||= Finding.join(bloats.flat_map(&:findings) + kills)

    def coverage
      @coverage ||= Growth::Coverage.new(subjects.select(&:watched?).map(&:series),
                                         growing: growth.any? || @growers.excused?)
    end

    def growth
      @growth ||= known_lines.then do |known|
        @growers.findings.reject { |one| known.include?(one.location) || cut_short_spike?(one) }
      end
    end

    # A spike that never ended looks like growth too.
    def cut_short_spike?(growth)
      own = kills.select { |kill| kill.location == growth.location }
      (growth.pids - own.flat_map(&:pids)).empty? && own.sum(&:bytes) >= growth.bytes * SPIKES_SHARE
    end

    # With no GC between a folder's snapshots, garbage looks like growth. So do the blocks that a core shows lost.
    def known_lines = @evidence ? [] : (lost + bloat.select { |one| one.kind == :uncollected }).map(&:location)

    # What a killed process was running counts as a spike if it had a large part of the RSS.
    def kills
      @unfinished.filter_map do |process|
        row = process.running.first
        next unless row && row.peak_bytes * 4 > row.snapshot.rss

        Finding.new(:spike, row.peak_bytes, location: row.location, tag: row.tag, pids: [row.pid], summary: KILLED,
                                            advice: Advice::SPIKE)
      end
    end

    # Stacks and an unknown heap are in no row, and nor is what a spike during the watch has left behind.
    def explained_beside_rows = @growers.threads.gain + @growers.heaps.gain + bloat.select(&:during_watch).sum(&:bytes)

    # The first note would call those unexplained.
    def coverage_notes
      coverage.notes(named: named_rise).drop(coverage.unexplained? && explained_beside_rows.positive? ? 1 : 0)
    end

    # With the GC disabled nothing survives one, so no row can be seen to rise steadily.
    def named_rise = @growers.rises.gain + bloats.sum(&:bytes_while_disabled)

    def minor_note
      rate = @growers.minor_growth
      "Rows that are too small for a finding grow by #{Units.bytes(rate)} an hour in all." if rate.positive?
    end
  end
end
