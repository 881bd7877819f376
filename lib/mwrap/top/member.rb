# frozen_string_literal: true

module Mwrap
  class Top
    # One watched process. Garbage would drown a leak, so growth is judged only on samples that follow a GC.
    class Member
      KEPT_SAMPLES = 10
      # The first GCs come at once, for a quick answer. Later ones take at most this share of the time.
      GC_SHARE = 0.005
      SECONDS_TO_ANSWER = 3

      attr_reader :pid, :snapshot, :sample, :rates, :changes

      def initialize(pid, symbolizer, gc:)
        @pid = pid
        @symbolizer = symbolizer
        @gc = gc
        @asked = Top.now
        forget
      end

      def judged? = @settled.size >= Report::Rise::ENOUGH
      def hurry = @next_gc = 0.0
      def mark = @marked = true

      def problem
        late = @thread&.alive? && Top.now - @asked > SECONDS_TO_ANSWER
        late ? "process #{pid} has not answered for #{Formats::Units.time(Top.now - @asked)}." : @problem
      end

      # Returns the thread that asks. The block is called when it is done.
      def poll(remote, measuring:, &done)
        thread = @thread
        return thread if thread&.alive?

        @asked = Top.now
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
        # @type var warning: String?
        warning = nil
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

      # Like is compared with like: the first sample after a GC is a new baseline.
      def judge(aged, whole)
        @baseline = nil if @marked || @settled.empty?
        @marked = false
        compare(@gc ? aged : whole)
        samples = @settled.last(KEPT_SAMPLES - 1) << aged
        times = samples.map(&:time)
        @rates = aged.bytes.keys.to_h do |part|
          [part, Report::Rise.new(times, samples.map { |sample| sample.bytes[part] }).bytes_per_hour]
        end
        @settled = samples
      end

      def compare(sample)
        before = (@baseline ||= sample).bytes
        @changes = (before.keys | sample.bytes.keys).to_h { |part| [part, sample.bytes[part] - before[part]] }
      end

      # The GC took no longer than the whole request, nor than all GCs since the last one.
      def pace(snapshot, previous)
        return unless @gc && judged?

        spent = (snapshot.gc[:time].to_i - previous&.gc&.[](:time).to_i) / 1000.0
        waited = Top.now - @asked
        @next_gc = Top.now + ((spent.positive? ? [spent, waited].min.to_f : waited) / GC_SHARE)
      end
    end
  end
end
