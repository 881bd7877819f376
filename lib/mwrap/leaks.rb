# frozen_string_literal: true

require_relative "report"
%w[findings row text].each { |file| require_relative "leaks/#{file}" }

module Mwrap
  # The blocks that no pointer reaches, by site and largest first.
  class Leaks
    include Enumerable

    attr_reader :by

    # Takes what each process's scan gave. Rows are by stack if stacks were kept, and else by line.
    def initialize(findings, by: nil, limit: nil)
      @findings = findings.map { |bytes| Findings.new(bytes) }
      @by = Report.grouping(by || (@findings.any?(&:stacks?) ? :stack : :line))
      @limit = limit
      @symbolizer = Symbolizer.new
    end

    def each(&) = rows.each(&)
    def size = rows.size
    def empty? = rows.empty?
    def lost_bytes = rows.sum(&:lost_bytes)
    def lost_blocks = rows.sum(&:lost_blocks)
    def rows = parts.last
    def inspect = "#<#{self.class} #{lost_bytes} bytes in #{lost_blocks} blocks>"
    def to_s(width: Formats::Text::WIDTH) = Mwrap.quiet { Text.new(self, @limit || Formats::Text::LIMIT, width).to_s }

    # What Ruby lost with no Ruby code running, mostly as it started. No program can mend that.
    def ruby_itself = parts.first

    # The processes as they were at the scan, with all that was live.
    def snapshots = @findings.map(&:snapshot)

    # What a reader must know to trust the rows.
    def notes
      threads = @findings.sum(&:unsettled_threads)
      unsettled = "#{threads} of the threads could not be stopped, so a few blocks that only their registers " \
                  "point to may be listed."
      merged = "#{@findings.size} processes are added up. What a fork inherited counts in each process that has it."
      [(unsettled if threads.positive?), (merged if @findings.size > 1), *rows.then { @symbolizer.problems }].compact
    end

    def to_h
      { by: by, lost_bytes: lost_bytes, lost_blocks: lost_blocks, notes: notes, pids: snapshots.map(&:pid),
        ruby_itself: ruby_itself&.to_h&.except(:stack), rows: rows.map(&:to_h) }
    end

    private

    def parts
      @parts ||= Mwrap.quiet do
        # @type var rows: Hash[Report::key, Row]
        rows = {}
        tree = Report::CallTree.new
        @findings.each { |findings| add(rows, findings, tree) }
        [rows.delete(Report::RUBY_ITSELF), rows.values.sort_by { |row| -row.lost_bytes }.freeze]
      end
    end

    def add(rows, findings, tree)
      contents = findings.snapshot.contents
      grouping = Report::Grouping.new(contents, @by, tree, @symbolizer)
      stacks = Report::Grouping.new(contents, :stack, tree, @symbolizer)
      findings.each_loss do |site, figures, peeks|
        key = grouping.ruby_itself?(site) ? Report::RUBY_ITSELF : grouping.key(site)
        (rows[key] ||= Row.new(key)).add(figures, peeks) { tree.stack(stacks.key(site).to_i) }
      end
    end
  end
end
