# frozen_string_literal: true

require_relative "snapshot"
require_relative "symbolizer"
%w[app_lines call_tree frame frames grouping history native_stack notes origins paths points rise row series
   stacks timeline trend].each { |file| require_relative "report/#{file}" }

module Mwrap
  # The rows of some processes, less those of earlier snapshots if it is a diff. Every format draws this.
  class Report
    GROUPINGS = %i[line app gem file stack native tag process].freeze
    SORTS = { live: :live_bytes, total: :total_bytes, allocations: :allocations, peak: :peak_bytes,
              temporary: :temporary, growth: :bytes_per_hour }.freeze
    RUBY_ITSELF = "(Ruby itself, outside any line: start-up, threads and GC)"

    attr_reader :snapshots, :before, :by, :sort, :min_age, :tree, :symbolizer

    def self.grouping(by) = choose(:by, by, GROUPINGS)

    def self.choose(option, value, choices)
      choices.find { |choice| choice.to_s == value.to_s } or
        raise ArgumentError, "#{option} must be one of #{choices.join(", ")}, not #{value.inspect}"
    end

    def initialize(histories, before: nil, by: :line, sort: :live, min_age: 0)
      @histories = histories
      @snapshots = histories.map(&:newest)
      @before = before
      @by = Report.grouping(by)
      @sort = Report.choose(:sort, sort, SORTS.keys)
      raise ArgumentError, "min_age must be an Integer from 0" unless min_age.is_a?(Integer) && min_age >= 0

      @min_age = min_age
      @tree = CallTree.new
      @symbolizer = Symbolizer.new
    end

    def counted = @snapshots + @before.to_a
    def diff? = !@before.nil?
    def estimated? = counted.any?(&:sampled?)
    def history? = !diff? && @histories.any?(&:older?)
    def watched? = @histories.any?(&:watched?)
    def seconds = series.map(&:seconds).max.to_f
    def figure(row) = row.public_send(SORTS.fetch(@sort)) || 0
    def live_bytes = rows.sum(&:live_bytes)
    def live_blocks = rows.sum(&:live_blocks)
    def rows = @rows ||= in_order(with_trends(tally(@by))).each(&:freeze).freeze
    def stack_rows = @by == :stack ? rows : tally(:stack)
    def growers = rows.select { |row| row.trend == :growing }.sort_by { |row| -row.bytes_per_hour.to_i }
    def timeline = (Timeline.new(series, growers).to_h if history?)

    # What a reader must know to trust the figures. Making the rows may add to it.
    def notes = rows.then { Notes.new(self).to_a }

    def to_s
      require_relative "formats/text"
      Formats::Text.new(self).to_s
    end

    private

    def tally(by)
      # @type var rows: Hash[key, Row]
      rows = {}
      @snapshots.each { |snapshot| add(rows, snapshot.contents, by, 1) }
      @before&.each { |snapshot| add(rows, snapshot.contents, by, -1) }
      rows.values.reject(&:empty?)
    end

    def add(rows, contents, by, sign)
      grouping = Grouping.new(contents, by, @tree, @symbolizer)
      bytes, blocks = contents.live(@min_age)
      1.upto(contents.site_count) do |site|
        key = grouping.key(site)
        row = (rows[key] ||= Row.new(key, @tree))
        row.add_live(bytes[site] * sign, blocks[site] * sign)
        row.add_totals(contents, site, sign)
      end
    end

    def series
      @series ||= @histories.map do |history|
        series = history.series
        history.each { |snapshot| series.add(snapshot.facts, live_by_key(snapshot.contents)) }
        series
      end
    end

    def live_by_key(contents)
      grouping = Grouping.new(contents, @by, @tree, @symbolizer)
      # @type var live: Hash[key, Integer]
      live = Hash.new(0)
      contents.live(@min_age).first.each_with_index { |bytes, site| live[grouping.key(site)] += bytes if bytes != 0 }
      live
    end

    # Each process has its own trend: workers start at different times, and their sum would rise with each.
    def with_trends(rows)
      return rows unless history?

      # @type var leading: Array[Hash[key, Integer]]
      leading = @histories.map { {} }
      rows.each { |row| follow(row, leading) }
      with_origins(rows, leading)
    end

    def follow(row, leading)
      trends = series.map { |process| process.trend(row.key) }
      row.follow(trends.compact)
      row.gained_bytes = series.sum { |process| process.gain(row.key) } if watched?
      lead(leading, row.key, trends) if row.trend == :growing
    end

    def lead(leading, key, trends)
      rates = trends.map { |trend| trend&.judged? ? trend.bytes_per_hour : 0 }
      fastest = rates.max.to_i
      leading.fetch(rates.index(fastest).to_i)[key] = fastest
    end

    def with_origins(rows, leading)
      origins = leading.each_with_index.flat_map do |rates, index|
        rates.empty? ? [] : Origins.new(self, @histories.fetch(index), rates).to_h.to_a
      end.to_h
      rows.each { |row| row.grows_most = origins[row.key] }
    end

    # One Integer a row sorts many times faster than a pair, and keeps ties in the snapshot's order.
    def in_order(rows)
      count = rows.size
      rows.each_with_index.map { |row, index| index - (figure(row) * count) }.sort!.map { |rank| rows[rank % count] }
    end
  end
end
