# frozen_string_literal: true

require_relative "../../snapshot/ended"
require_relative "../../snapshot/grouping"
require_relative "../../snapshot/tally"
require_relative "../../support/mixins"
require_relative "../growth/history"

module Mwrap
  # The rows of some processes, minus those of earlier snapshots if it is a diff. Every format renders this.
  class Report
    SORTS = { live: :live_bytes, total: :total_bytes, allocations: :allocations, peak: :peak_bytes,
              temporary: :temporary, growth: :bytes_per_hour }.freeze

    # Where a row grows fastest: the process, the rate there, and the line and tag that contribute most.
    Origin = Struct.new(:pid, :bytes_per_hour, :line, :tag)

    include Printable

    attr_reader :snapshots, :before, :by, :sort, :min_age, :tree, :symbolizer

    # The Ended processes of the folders that were read: for the snapshots, and in a diff for those before.
    attr_accessor :ended, :ended_before

    def self.of(snapshot, **options) = new([Growth::History.new(snapshot)], **options)

    def initialize(histories, before: nil, by: :line, sort: :live, min_age: 0)
      @histories = histories
      @snapshots = histories.map(&:newest)
      @before = before
      @by = Grouping.named(by)
      @sort = sort_named(sort)
      raise ArgumentError, "min_age must be an Integer from 0" unless min_age.is_a?(Integer) && min_age >= 0

      @min_age = min_age
      @tree = CallTree.new
      @symbolizer = Symbolizer.new
      @ended = @ended_before = Ended.new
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

    # Warnings about the accuracy of the figures. The rows are built first, as symbolizing may add a warning.
    def notes = rows.then { Notes.new(self).to_a }

    private

    def sort_named(sort)
      SORTS.keys.find { |name| name.to_s == sort.to_s } or
        raise ArgumentError, "sort must be one of #{SORTS.keys.join(", ")}, not #{sort.inspect}"
    end

    def tally(by)
      tally = Tally.new(min_age: @min_age, totals: true) { |key| Row.new(key, @tree) }
      @snapshots.each { |snapshot| add(tally, snapshot.contents, by, 1) }
      @before&.each { |snapshot| add(tally, snapshot.contents, by, -1) }
      tally.sums.values.reject(&:empty?)
    end

    def add(tally, contents, by, sign = 1)
      grouping = Grouping.new(contents, by, @tree, @symbolizer)
      tally.add(contents, sign: sign) { |site| grouping.key(site) }
    end

    def series
      @series ||= @histories.map do |history|
        series = history.series
        history.each { |snapshot| series.add(snapshot.facts, live_by_key(snapshot.contents)) }
        series
      end
    end

    def live_by_key(contents) = add(Tally.new(min_age: @min_age), contents, @by).live_bytes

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

    # Sorting one Integer for each row is many times faster than sorting pairs, and keeps ties in their order.
    def in_order(rows)
      count = rows.size
      rows.each_with_index.map { |row, index| index - (figure(row) * count) }.sort!.map { |rank| rows[rank % count] }
    end

    # One row of a report: the sum of its sites, and its trend.
    class Row < Tally::Sum
      FIGURES = %i[live_bytes live_blocks total_bytes allocations frees peak_bytes temporary].freeze

      attr_reader :key, :bytes_per_hour, :trend

      attr_accessor :grows_most, :gained_bytes

      # The key of a stack is its node in `tree`. A stack's text is long, so it is built only on demand.
      def initialize(key, tree)
        super()
        @key = key
        @tree = tree
        @bytes_per_hour = @trend = @grows_most = @gained_bytes = nil
      end

      def location = @key.is_a?(String) ? @key.to_s : stack.join(" <- ")

      # The labels of the frames, innermost first. Unless rows are by stack, there is only the location.
      def stack = Mwrap.quiet { frames.map(&:label) }

      def frames
        key = @key
        key.is_a?(String) ? [Frame.new(key)] : @tree.stack(key)
      end

      def figures = [live_bytes, live_blocks, total_bytes, allocations, frees, peak_bytes, temporary]
      def empty? = live_bytes.zero? && figures.all?(0)
      def inspect = "#<#{self.class} #{location.inspect} live_bytes=#{live_bytes} live_blocks=#{live_blocks}>"

      def to_h
        fields = { location: location, live_bytes: live_bytes, live_blocks: live_blocks, total_bytes: total_bytes,
                   allocations: allocations, frees: frees, peak_bytes: peak_bytes, temporary: temporary,
                   bytes_per_hour: bytes_per_hour, trend: trend&.name }
        fields.merge({ gained_bytes: gained_bytes, grows_most: grows_most&.to_h }.compact)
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
        series = @history.series
        @history.each { |snapshot| series.add(snapshot.facts, live(snapshot.contents)) }
        series.keys.group_by(&:first).to_h do |key, parts|
          _, line, tag = parts.max_by { |part| growth(series, part) }
          [key, Origin.new(@history.newest.pid, @rates.fetch(key), line, tag).freeze]
        end
      end

      private

      # The gain breaks ties, because a row may grow steadily when none of its parts does.
      def growth(series, part) = [series.trend(part)&.bytes_per_hour.to_i, series.gain(part)]

      def live(contents)
        rows = Grouping.new(contents, @report.by, @report.tree, @report.symbolizer)
        lines = Grouping.new(contents, :line, @report.tree, @report.symbolizer)
        tally = Tally.new(min_age: @report.min_age).add(contents) do |site|
          key = rows.key(site)
          [key, lines.key(site), lines.tag(site)] if @rates.key?(key)
        end
        tally.live_bytes.reject { |_, bytes| bytes.zero? }
      end
    end

    # Several processes' memory on one time axis, with the rows that grow fastest.
    class Timeline
      MAX_TIMES = 400
      MAX_GROWERS = 6

      def initialize(series, growers)
        @series = series
        @growers = growers.first(MAX_GROWERS)
        times = series.flat_map(&:times).uniq.sort
        # Start once each of the first processes has a snapshot, or the sum would rise just because they appear.
        start = series.map { |process| process.times.fetch(0) }.select { |time| time <= times[0] + margin(times) }.max
        @times = thin(times.drop_while { |time| time < start.to_i })
      end

      def to_h
        { times: @times, rss: sum(&:rss), live: sum(&:totals),
          growers: @growers.map { |row| { location: row.location, bytes: sum { |process| process.bytes(row.key) } } } }
      end

      private

      def margin(times) = (times.fetch(-1) - times.fetch(0)) / 20

      def thin(times)
        return times if times.size <= MAX_TIMES

        Array.new(MAX_TIMES) { |index| times[index * (times.size - 1) / (MAX_TIMES - 1)] }
      end

      def sum
        columns = @series.map do |process|
          values = yield process
          @times.map { |time| value_at(time, process.times, values) }
        end
        columns.transpose.map(&:sum)
      end

      # A process counts from its first snapshot until well after another one was due.
      def value_at(time, times, values)
        index = (times.bsearch_index { |other| other > time } || times.size) - 1
        return 0 if index.negative?

        last = times.fetch(-1)
        grace = [2 * (last - times.fetch(-2, last)), margin(@times)].max
        time > last + grace ? 0 : values[index]
      end
    end

    # Warnings about the accuracy of a report's figures.
    class Notes
      EXACT_AGES = 64

      def initialize(report)
        @report = report
        @facts = report.counted.map(&:facts)
      end

      def to_a
        [sampled, late, bypassed, dropped, left_out, age, merged, *ended, unmatched,
         *@report.symbolizer.problems].compact
      end

      private

      def sum(key) = @facts.sum { |facts| facts.number(key) }

      def sampled
        gap = @facts.map { |facts| facts.number("sample") }.max.to_i
        "Figures are estimates: about one allocation in each #{gap} bytes was sampled." if gap.positive?
      end

      def late
        "Tracking began late: blocks that are older than that are unknown, and in no figure." if sum("late").positive?
      end

      def bypassed
        names = @report.counted.flat_map(&:bypassed).uniq
        return if names.empty?

        "Calls to #{names.join(", ")} bypass mwrap: blocks that they made are in no figure, and blocks that they " \
          "freed may still count as live."
      end

      def ended
        return [@report.ended.note] unless @report.diff?

        { "OLD" => @report.ended_before.note, "NEW" => @report.ended.note }.compact.map { |pair| pair.join(": ") }
      end

      def dropped
        return if sum("dropped_blocks").zero?

        "#{sum("dropped_blocks")} blocks (#{sum("dropped_bytes")} bytes) were dropped, because the ledger had no " \
          "memory for them: live figures are too low."
      end

      def left_out
        return if sum("stacks_left_out").zero?

        "The stacks or tags of #{sum("stacks_left_out")} allocations were left out for lack of room: " \
          "they are charged to their lines alone."
      end

      def age
        wanted = @report.min_age
        return if wanted <= EXACT_AGES

        step = 1 << (wanted.bit_length - 3)
        return if (wanted % step).zero?

        "Ages from #{EXACT_AGES} are rounded, so a minimum age of #{wanted} acts as #{wanted + (-wanted % step)}."
      end

      # Warns of processes on only one side of a diff, unless no process is on both, as with two separate runs.
      def unmatched
        old = identities(@report.before.to_a)
        new = identities(@report.snapshots)
        return if !old.intersect?(new) || old.sort == new.sort

        sides = { "OLD" => old - new, "NEW" => new - old }.reject { |_, only| only.empty? }
        lists = sides.map { |side, only| "#{only.map { |_, pid, _| pid }.join(", ")} only in #{side}" }
        "The processes differ: #{lists.join("; ")}. All that those hold counts as a change."
      end

      def identities(snapshots) = snapshots.map { |snapshot| snapshot.facts.identity }

      def merged
        count = @report.snapshots.size
        "#{count} processes are added up. What a fork inherited counts in each process that has it." if count > 1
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

      def rows(by: :line, sort: :live, min_age: 0) = Mwrap.quiet { report(by: by, sort: sort, min_age: min_age).rows }
      def report(**options) = Report.of(after, before: [before], **options)
    end
  end
end
