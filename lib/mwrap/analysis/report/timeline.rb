# frozen_string_literal: true

module Mwrap
  class Report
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
  end
end
