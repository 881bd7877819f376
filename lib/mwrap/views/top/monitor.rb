# frozen_string_literal: true

require_relative "../../analysis/growth/trend"
require_relative "../../processes/cluster"
require_relative "../../snapshot/grouping"
require_relative "../../snapshot/tally"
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
      def poll(&)
        known = @members.to_h { |member| [member.pid, member] }
        remotes = find(known.keys)
        @members = remotes.map { |remote| known[remote.pid] || WatchedProcess.new(remote.pid, @symbolizer, gc: @gc) }
        @members.each_with_index.map { |member, at| member.poll(remotes.fetch(at), measuring: @measuring, &) }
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
      KEPT_SAMPLES = 10
      # The first few GCs are not paced, for a quick answer. Later ones take at most this share of the time.
      GC_SHARE = 0.005
      SECONDS_TO_ANSWER = 3

      attr_reader :pid, :snapshot, :sample, :rates, :changes

      def initialize(pid, symbolizer, gc:)
        @pid = pid
        @symbolizer = symbolizer
        @gc = gc
        @asked = Clock.now
        forget
      end

      def judged? = @settled.size >= Growth::Rise::ENOUGH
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
        @baseline = nil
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
        @sample = sample = Sample.new(snapshot, 0, @symbolizer)
        @snapshot = snapshot
        return compare(sample) if !settle && @settled.empty?

        judge(Sample.new(snapshot, @gc ? 1 : 3, @symbolizer), sample) if settle
      end

      # The first sample after a GC becomes the baseline, because earlier samples include garbage.
      def judge(aged, whole)
        @baseline = nil if @marked || @settled.empty?
        @marked = false
        compare(@gc ? aged : whole)
        samples = @settled.last(KEPT_SAMPLES - 1) << aged
        times = samples.map(&:time)
        @rates = aged.bytes.keys.to_h do |part|
          [part, Growth::Rise.new(times, samples.map { |sample| sample.bytes[part] }).bytes_per_hour]
        end
        @settled = samples
      end

      def compare(sample)
        before = (@baseline ||= sample).bytes
        @changes = (before.keys | sample.bytes.keys).to_h { |part| [part, sample.bytes[part] - before[part]] }
      end

      # Schedules the next GC. This one took no longer than the request, nor than all GC time since the last sample.
      def pace(snapshot, previous)
        return unless @gc && judged?

        spent = (snapshot.gc[:time].to_i - previous&.gc&.[](:time).to_i) / 1000.0
        waited = Clock.now - @asked
        @next_gc = Clock.now + ((spent.positive? ? [spent, waited].min.to_f : waited) / GC_SHARE)
      end
    end

    # One snapshot, reduced to figures by [line, tag], so that many can be kept.
    class Sample
      attr_reader :time, :bytes, :blocks

      def initialize(snapshot, min_age, symbolizer)
        lines = Grouping.new(snapshot.contents, :line, CallTree.new, symbolizer)
        tally = Tally.new(min_age: min_age).add(snapshot.contents) { |site| [lines.key(site).to_s, lines.tag(site)] }
        @time = snapshot.facts.number("time")
        @bytes = tally.live_bytes
        @blocks = tally.live_blocks
      end

      def live_bytes = @bytes.values.sum
    end

    # Adds up the processes' figures by line or by tag.
    class Rows
      SORTS = { live: :live_bytes, growth: :bytes_per_hour, change: :change_bytes }.freeze

      # `pid`, `line` and `tag` say where the largest share of the sorted figure is.
      Row = Struct.new(:location, :live_bytes, :live_blocks, :change_bytes, :bytes_per_hour, :pid, :line, :tag)

      def initialize(members, by, sort)
        @members = members
        @by = by
        @figure = SORTS.fetch(sort)
      end

      def to_a
        all = @members.flat_map { |member| parts(member) }
        all.group_by(&:location).values.map { |parts| sum(parts) }.sort_by { |row| rank(row) }
      end

      private

      # Ruby's own memory is large and not the program's doing, so it sorts last unless it grows.
      def rank(row)
        figure = row[@figure].to_i
        last = row.location == Frames::RUBY_ITSELF && (@figure == :live_bytes || figure.zero?)
        [last ? 1 : 0, -figure, -row.live_bytes, row.location]
      end

      def parts(member)
        sample = member.sample or return []
        (sample.bytes.keys | member.changes.keys).map do |part|
          line, tag = part
          Row.new(@by == :tag ? tag || Grouping::NO_TAG : line, sample.bytes[part], sample.blocks[part],
                  member.changes.fetch(part, 0), (member.rates.fetch(part, 0) if member.judged?), member.pid, line, tag)
        end
      end

      def sum(parts)
        lead = lead(parts)
        rates = parts.filter_map(&:bytes_per_hour)
        Row.new(lead.location, parts.sum(&:live_bytes), parts.sum(&:live_blocks), parts.sum(&:change_bytes),
                (rates.sum if rates.any?), lead.pid, lead.line, lead.tag)
      end

      def lead(parts)
        process = parts.group_by(&:pid).values.max_by { |own| weight(own) } || parts
        process.max_by { |part| weight([part]) } || parts.fetch(0)
      end

      def weight(parts) = [parts.sum { |part| part[@figure].to_i }, parts.sum(&:live_bytes)]
    end
  end
end
