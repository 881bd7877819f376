# frozen_string_literal: true

require_relative "../../snapshot/ended"
require_relative "../../snapshot/grouping"
require_relative "../../support/mixins"
require_relative "../growth/coverage"
require_relative "../growth/history"
require_relative "../spikes/spikes"
require_relative "notes"
require_relative "timeline"

module Mwrap
  # The rows of some processes, minus those of earlier snapshots if it is a diff. Every format renders this.
  class Report
    SORTS = { memory: :memory_bytes, live: :live_bytes, objects: :object_bytes, mapped: :mapped_bytes,
              total: :total_bytes, allocations: :allocations, peak: :peak_bytes, temporary: :temporary,
              growth: :bytes_per_hour }.freeze

    # Where a row grows fastest: the process, the rate there, and the line and tag that contribute most.
    Origin = Struct.new(:pid, :bytes_per_hour, :line, :tag)

    include Printable

    attr_reader :histories, :snapshots, :before, :by, :sort, :min_age, :tree, :symbolizer

    # The Ended processes of the folders that were read: for the snapshots, and in a diff for those before.
    attr_accessor :ended, :ended_before
    # The Unfinished processes of those folders.
    attr_accessor :unfinished

    def self.of(snapshot, **options) = new([Growth::History.new(snapshot)], **options)

    def initialize(histories, before: nil, by: :line, sort: :memory, min_age: 0)
      @histories = histories
      @snapshots = histories.map(&:newest)
      @before = before
      @by = Grouping.named(by)
      @sort = sort_named(sort)
      raise ArgumentError, "min_age must be an Integer from 0" unless min_age.is_a?(Integer) && min_age >= 0

      @min_age = min_age
      @tree = CallTree.new
      @site_keys = {}
      @symbolizer = Symbolizer.new
      @ended = @ended_before = Ended.new
      @unfinished = []
    end

    def counted = @snapshots + @before.to_a
    def diff? = !@before.nil?
    def estimated? = counted.any?(&:sampled?)
    def objects_estimated? = counted.any?(&:objects_sampled?)
    def history? = !diff? && @histories.any?(&:older?)
    def watched? = @histories.any?(&:watched?)
    def seconds = series.map(&:seconds).max.to_f
    def figure(row) = row.public_send(SORTS.fetch(@sort)) || 0
    def total = @total ||= Tally.sum(rows)
    def live_bytes = total.live_bytes
    def live_blocks = total.live_blocks
    def rows = @rows ||= in_order(with_trends(unordered_rows)).each(&:freeze).freeze
    def growers = history? ? rows.select { _1.trend == :growing }.sort_by { |row| -row.bytes_per_hour.to_i } : []
    def timeline = (Timeline.new(series, growers).to_h if history?)
    def spikes = @spikes ||= Spikes.new(@snapshots, @symbolizer)
    def grouping(contents, by) = Grouping.new(contents, by, @tree, @symbolizer)
    def coverage = @coverage ||= Growth::Coverage.new(history? ? series : [], growing: growers.any?)

    # Warnings about the accuracy of the figures. The sites are named first, as symbolizing may add a warning.
    def notes
      counted.each { |snapshot| site_keys(snapshot.contents, @by) }
      Spikes::Unfinished.notes(unfinished) + coverage.notes + Notes.new(self).to_a
    end

    # The Sums of the rows, split further. A key is an Array of the row's key, the tag, the class and the kind. For
    # blocks with no tag, which are most, it is the row's key alone.
    def labelled_sums
      sum_sites(Tally.new(min_age: @min_age, totals: true)) do |key, grouping, contents, site|
        kind = contents.kind_of(site)
        tag = grouping.tag(site)
        kind == :malloc && !tag ? key : [key, tag, (grouping.class_name(site) if kind == :object), kind]
      end.sums
    end

    # Yields the node of each site's stack, its kind of memory, and the live bytes that it adds.
    def each_stack
      each_signed do |contents, sign|
        bytes, = contents.live(@min_age)
        site_keys(contents, :stack).each_with_index do |node, index|
          yield Integer(node), contents.kind_of(index + 1), bytes[index + 1] * sign
        end
      end
    end

    private

    def sort_named(sort)
      SORTS.keys.find { |name| name.to_s == sort.to_s } or
        raise ArgumentError, "sort must be one of #{SORTS.keys.join(", ")}, not #{sort.inspect}"
    end

    def unordered_rows
      tally = Tally.new(min_age: @min_age, totals: true) { |key| Row.new(key, @tree) }
      sum_sites(tally) { |key| key }.sums.values.reject(&:empty?)
    end

    def sum_sites(tally)
      each_signed do |contents, sign|
        keys = site_keys(contents, @by)
        labels = grouping(contents, @by)
        tally.add(contents, sign: sign) { |site| yield keys[site - 1], labels, contents, site }
      end
      tally
    end

    def each_signed
      @snapshots.each { |snapshot| yield snapshot.contents, 1 }
      @before&.each { |snapshot| yield snapshot.contents, -1 }
    end

    def site_keys(contents, by)
      @site_keys[[contents, by]] ||= begin
        keys = grouping(contents, by)
        Array.new(contents.site_count) { |index| keys.key(index + 1) }
      end
    end

    def series
      @series ||= @histories.map do |history|
        history.series do |snapshot|
          keys = grouping(snapshot.contents, @by)
          Growth::Reading.of(snapshot, min_age: @min_age) { |site| keys.key(site) }
        end
      end
    end

    # Trends are per process, because workers start at different times and their sum would rise with each start.
    def with_trends(rows)
      return rows unless history?

      leading = @histories.map { {} } #: Array[Hash[Grouping::key, Integer]]
      rows.each { |row| follow(row, leading) }
      with_origins(rows, leading)
    end

    def follow(row, leading)
      trends = series.map { |process| process.trend(row.key) }
      row.follow(trends.compact)
      row.gained_bytes = series.zip(trends).sum { |process, trend| process.gain(row.key, trend) } if watched?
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

    # Sorting one Integer for each row is many times faster than sorting pairs, and keeps ties in their order.
    def in_order(rows)
      count = rows.size
      Array.new(count) { |index| index - (figure(rows[index]) * count) }.sort!.map { |rank| rows[rank % count] }
    end

    # One row of a report: the sum of its sites, and its trend.
    class Row < Tally::Sum
      # The names of #figures.
      FIGURES = %i[memory_bytes live_bytes live_blocks object_bytes objects mapped_bytes nonresident_bytes total_bytes
                   allocations frees peak_bytes temporary].freeze
      ARROW = " <- "

      attr_reader :key, :bytes_per_hour, :trend

      attr_accessor :grows_most, :gained_bytes

      # The key of a stack is its node in `tree`. A stack's text is long, so it is built only on demand.
      def initialize(key, tree)
        super()
        @key = key
        @tree = tree
        @bytes_per_hour = @trend = @grows_most = @gained_bytes = nil
      end

      def location = @key.is_a?(String) ? @key.to_s : stack.join(ARROW)

      # The labels of the frames, innermost first. Unless rows are by stack, there is only the location.
      def stack = Mwrap.quiet { frames.map(&:label) }

      def frames
        key = @key
        key.is_a?(String) ? [Frame.new(key)] : @tree.stack(key)
      end

      def figures
        [memory_bytes, live_bytes, live_blocks, object_bytes, objects, mapped_bytes, nonresident_bytes, total_bytes,
         allocations, frees, peak_bytes, temporary]
      end

      def empty? = live_bytes.zero? && figures.all?(0)
      def inspect = "#<#{self.class} #{location.inspect} live_bytes=#{live_bytes} live_blocks=#{live_blocks}>"

      def to_h = { location: location, **fields }

      # All of #to_h but the location.
      def fields = FIGURES.zip(figures).to_h.merge!(growth)

      # The fields that follow the figures.
      def growth
        fields = { bytes_per_hour: bytes_per_hour, trend: trend&.name } #: Hash[Symbol, untyped]
        fields[:gained_bytes] = gained_bytes if gained_bytes
        fields[:grows_most] = grows_most.to_h if grows_most
        fields
      end

      # Sets the rate and the trend, from the trends of the processes that have this row.
      def follow(trends)
        return if trends.empty?

        judged = trends.select(&:judged?)
        rate = (judged.empty? ? trends : judged).sum(&:bytes_per_hour)
        @bytes_per_hour = rate
        @trend = %i[plateau growing shrinking].fetch(rate <=> 0) if judged.any?
      end
    end

    # Finds the Origin of each row whose fastest growth is in one given process.
    class Origins
      # `rates` maps those rows' keys to their bytes an hour in that process.
      def initialize(report, history, rates)
        @report = report
        @history = history
        @rates = rates
      end

      def to_h
        series = @history.series { |snapshot| reading(snapshot) }
        series.keys.group_by(&:first).to_h do |key, parts|
          _, line, tag = parts.max_by { |part| growth(series, part) }
          [key, Origin.new(@history.newest.pid, @rates.fetch(key), line, tag).freeze]
        end
      end

      private

      # The gain breaks ties, because a row may grow steadily when none of its parts does.
      def growth(series, part) = [series.trend(part)&.bytes_per_hour.to_i, series.gain(part)]

      def reading(snapshot)
        rows = @report.grouping(snapshot.contents, @report.by)
        lines = @report.grouping(snapshot.contents, :line)
        Growth::Reading.of(snapshot, min_age: @report.min_age) do |site|
          key = rows.key(site)
          [key, lines.key(site), lines.tag(site)] if @rates.key?(key)
        end
      end
    end
  end

  class Snapshot
    # `after - before`: what grew and shrank. Figures are negative where they fell.
    class Difference
      include Printable

      attr_reader :before, :after

      def initialize(before, after)
        @before = before
        @after = after
        freeze
      end

      def live_bytes = after.live_bytes - before.live_bytes
      def live_blocks = after.live_blocks - before.live_blocks
      def object_bytes = after.object_bytes - before.object_bytes
      def objects = after.objects - before.objects
      def mapped_bytes = after.mapped_bytes - before.mapped_bytes
      def memory_bytes = after.memory_bytes - before.memory_bytes

      def rows(by: :line, sort: :memory, min_age: 0) = Mwrap.quiet { report(by: by, sort: sort, min_age: min_age).rows }
      def report(**options) = Report.of(after, before: [before], **options)
    end
  end
end
