# frozen_string_literal: true

require_relative "../../analysis/growth/coverage"
require_relative "../../processes/cluster"
require_relative "../../snapshot/grouping"
require_relative "../../support/clock"
require_relative "../../support/failure"
require_relative "../../support/units"

module Mwrap
  class Top
    # Keeps the list of watched processes up to date, and polls them.
    class Monitor
      attr_reader :members, :symbolizer

      # If `root` is nil, it watches every process that can be asked.
      def initialize(root, alone: false, gc: true)
        @root = root
        @alone = alone
        @gc = gc
        @members = []
        @symbolizer = Symbolizer.new
        @measuring = false
      end

      def gc? = @gc
      def measuring? = @measuring
      def answering = @members.select(&:sample)
      def baseline_time = @baseline_time ||= Time.now

      def measure_growth
        @baseline_time = Time.now unless @measuring
        @measuring = true
        @members.each(&:request_gc)
      end

      def mark
        measure_growth
        @baseline_time = Time.now
        @members.each(&:mark)
      end

      # Asks each process in a thread, and returns the threads. The block is called as each one finishes.
      def poll(&block)
        known = @members.to_h { |member| [member.pid, member] }
        remotes = find(known.keys)
        @members = remotes.map { |remote| known[remote.pid] || WatchedProcess.new(remote.pid, @symbolizer, gc: @gc) }
        @members.each_with_index.map { |member, at| member.poll(remotes.fetch(at), measuring: @measuring, &block) }
      end

      def poll_and_wait
        poll.each(&:join)
        raise Failure, @members.filter_map(&:problem).first || NONE if answering.empty?
      end

      private

      # Keeps the processes that are known already, so that workers stay listed after their master ends.
      def find(known)
        listed = Remote.listed
        fresh = wanted(listed.map(&:pid)) - [Process.pid]
        listed.select { |remote| known.include?(remote.pid) || (fresh.include?(remote.pid) && remote.reachable?) }
      end

      def wanted(all) = @root&.then { |root| Cluster.new(root, alone: @alone).pids } || all
    end

    # One watched process. Garbage would hide a leak, so growth is judged only on samples that follow a GC.
    class WatchedProcess
      KEPT_READINGS = 10
      FEWEST_READINGS = 4
      # The first few GCs are not paced, for a quick answer. Later ones take at most this share of the time.
      GC_SHARE = 0.005
      SECONDS_TO_ANSWER = 3

      attr_reader :pid, :snapshot, :sample, :rates, :changes, :series

      def initialize(pid, symbolizer, gc:)
        @pid = pid
        @symbolizer = symbolizer
        @gc = gc
        @asked = Clock.now
        forget
      end

      def judged? = @settled.size >= FEWEST_READINGS
      def request_gc = @next_gc = 0.0
      def mark = @marked = true

      def problem
        overdue = @thread&.alive? && Clock.now - @asked > SECONDS_TO_ANSWER
        overdue ? "process #{pid} has not answered for #{Units.time(Clock.now - @asked)}." : @problem
      end

      # Asks in a thread unless one is still waiting, and returns the thread. The block is called when it finishes.
      def poll(remote, measuring:, &done)
        thread = @thread
        return thread if thread&.alive?

        @asked = Clock.now
        @thread = Thread.new do
          ask(remote, measuring && (@marked || @asked >= @next_gc))
          done&.call
        end
      end

      private

      def forget
        @settled = []
        @rates = {}
        @changes = {}
        @baseline = @first = @series = nil
        @next_gc = 0.0
      end

      def ask(remote, settle)
        warning = nil #: String?
        snapshot = remote.snapshot(gc: settle && @gc) { |message| warning = message }
        previous = @snapshot
        forget if previous && previous.facts.identity != snapshot.facts.identity
        take(snapshot, settle)
        pace(snapshot, previous) if settle
        @problem = warning
      rescue Error => e
        @problem = e.message
      end

      def take(snapshot, settle)
        @sample = sample = Sample.new(snapshot, @symbolizer)
        @snapshot = snapshot
        return compare(sample.bytes) if !settle && @settled.empty?

        judge(sample.reading(@gc ? 1 : 3), sample) if settle
      end

      # The first reading after a GC becomes the baseline, because earlier ones include garbage.
      def judge(reading, sample)
        @baseline = @first = nil if @marked || @settled.empty?
        @marked = false
        bytes = reading.bytes.except(Growth::Reading::TOTAL)
        compare(@gc ? bytes : sample.bytes)
        readings = with(reading)
        series = Growth::Series.new(readings)
        follow(bytes.to_h { |part, _| [part, series.trend(part)] }, reading)
        @series = series
        @settled = readings
      end

      def follow(trends, reading)
        first = @first ||= reading
        filling = trends.compact.select { |_, trend| trend.filling? }
        @changes = @changes.merge(filling.to_h { |part, trend| [part, trend.gain(part, first, reading)] })
        @rates = trends.transform_values { |trend| trend&.bytes_per_hour.to_i }
      end

      # Of two idle readings in a row only the later is kept, or idleness would push out all that showed a leak.
      def with(reading)
        readings = [*@settled, reading]
        readings.delete_at(-2) if judged? && Growth::Series.new(readings).idle_readings > 1
        readings.last(KEPT_READINGS)
      end

      def compare(now)
        before = @baseline ||= now
        @changes = (before.keys | now.keys).to_h { |part| [part, now.fetch(part, 0) - before.fetch(part, 0)] }
      end

      # Schedules the next GC. This one took no longer than the request, nor than all GC time since the last sample.
      def pace(snapshot, previous)
        return unless @gc && judged?

        spent = (snapshot.gc[:time].to_i - previous&.gc&.[](:time).to_i) / 1000.0
        waited = Clock.now - @asked
        @next_gc = Clock.now + ((spent.positive? ? [spent, waited].min.to_f : waited) / GC_SHARE)
      end
    end

    # One snapshot's figures by [line, tag].
    class Sample
      attr_reader :sums

      def initialize(snapshot, symbolizer)
        @snapshot = snapshot
        @lines = Grouping.new(snapshot.contents, :line, CallTree.new, symbolizer)
        @sums = Tally.new.add(snapshot.contents) { |site| part(site) }.sums
      end

      def bytes = @sums.transform_values(&:memory_bytes)
      def reading(min_age) = Growth::Reading.of(@snapshot, min_age: min_age) { |site| part(site) }

      private

      def part(site) = [@lines.key(site).to_s, @lines.tag(site)]
    end
  end
end
