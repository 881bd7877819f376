# frozen_string_literal: true

module Mwrap
  module Web
    # What each site of each process has gained since its baseline. Every reading follows a full GC:
    # nothing less clears what a cache has evicted, which is as old as what has leaked.
    class Growth
      MOST_ROWS = 50
      HOUR = 3_600_000
      FIRST = "This is the first reading of pid %s. Let it work for a while, and then reload."
      SECOND = "For pid %s the baseline is the first reading, so a cache that was still filling looks like a leak. " \
               "Reload after more work."

      # One site's growth.
      class Row
        attr_reader :site, :bytes, :history

        def initialize(site, readings, baseline)
          @site = site
          @bytes = site.live_bytes - baseline[site]
          @since = baseline.time
          @milliseconds = [readings.now.time - baseline.time, 1].max
          @history = readings.earlier.map { |reading| [reading.time, reading[site]] }
          @history << [readings.now.time, site.live_bytes]
        end

        def seconds = @milliseconds / 1000.0
        def bytes_per_hour = bytes * HOUR / @milliseconds

        def to_h
          { location: site.location, tag: (site.tag unless site.tag.empty?), pid: site.pid, growth_bytes: bytes,
            bytes_per_hour: bytes_per_hour, live_bytes: site.live_bytes, live_blocks: site.live_blocks, since: @since }
        end
      end

      # `times` are those of the earlier readings, of the process that has most.
      # A site that its baseline was too small to hold may have grown by `floor` more than its row says.
      attr_reader :rows, :times, :floor

      def initialize(survey, store, by:, since:)
        @survey = survey
        @store = store
        @by = by
        @since = since
        @times = []
        @floor = 0
        @doubts = {}
        @rows = survey.map(gc: true) { |snapshot| read(snapshot) }.flatten.max_by(MOST_ROWS, &:bytes)
        @doubts.each { |doubt, pids| survey.note(format(doubt, pids.join(", "))) }
        store.problem&.then { |problem| survey.note(problem) }
      end

      private

      def read(snapshot)
        sites = Sites.new(snapshot, @by, collected: true)
        live = sites.live
        readings = remember(snapshot, sites.totals.fetch(0), live)
        baseline = baseline(snapshot.pid, readings) or return []
        growing = live.select { |site| site.live_bytes > baseline[site] }
        growing.max_by(MOST_ROWS) { |site| site.live_bytes - baseline[site] }
               .map { |site| Row.new(site, readings, baseline) }
      end

      def remember(snapshot, allocated, sites)
        subject = "growth-#{@by}"
        readings = Readings.new(@store.read(snapshot, subject), snapshot.facts.number("time"), allocated, sites)
        @store.write(snapshot, subject, readings.to_a) if readings.worth_keeping? && @survey.collected?(snapshot)
        @times = readings.earlier.map(&:time) if readings.earlier.size >= @times.size
        readings
      end

      def baseline(pid, readings)
        since = @since
        chosen = since ? readings.at(since) : readings.baseline
        (@doubts[chosen ? SECOND : FIRST] ||= []) << pid if chosen == readings.earlier.first
        @floor = [@floor, chosen.floor].max if chosen
        chosen
      end
    end
  end
end
