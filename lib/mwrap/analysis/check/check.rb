# frozen_string_literal: true

require "monitor"
require_relative "../../processes/late_start"
require_relative "../../support/mixins"
require_relative "../../support/progress"

module Mwrap
  # Runs a block in ever longer rounds, reading live memory after each, until it can say what leaks.
  class Check
    # The check cannot run in this process, or reached a limit before it had a verdict.
    class Inconclusive < Error; end

    # Readings cover the whole process, so two checks at once would see each other's blocks.
    LOCK = Monitor.new

    def initialize(allow: nil, progress: $stderr.tty?, **limits)
      @limits = Limits.new(**limits)
      @allow_list = AllowList.new(allow)
      @progress = Progress.new(progress ? $stderr : nil)
    end

    def run(&block)
      LOCK.synchronize do
        LateStart.during({ objects: false }) do
          require_exact_tracking
          Native.with_whole_stacks { investigate(block) }
        end
      end
    ensure
      Mwrap.quiet { @progress.clear }
    end

    private

    def require_exact_tracking
      if Mwrap.quiet { |depth| depth } > 1
        raise Inconclusive, "a check sees nothing inside Mwrap.quiet. Call it outside."
      end
      return if Mwrap.stats[:sample_bytes].zero?

      raise Inconclusive, "tracking is sampled, so a small leak would go unseen. Run without --sample."
    end

    def investigate(block)
      rounds = Mwrap.quiet { Rounds.new(block, @progress, @limits) }
      run = Mwrap.quiet { Run.new(@limits, rounds, Shortcut.new(@limits, rounds, @allow_list)) }
      until run.ending
        rounds.run(run.target) { run.interrupt? }
        in_new_fiber { run.read }
      end
      conclude(run, rounds, block)
    end

    def conclude(run, rounds, block)
      finder = in_new_fiber { Findings.new(run.verdicts) }
      origins = ObjectOrigins.new(finder.object_rates)
      origins.trace(rounds.count) { |target| rounds.run(target) { run.too_large? } }
      findings = in_new_fiber { finder.list(origins) }
      # On this fiber, because the search can name the local variables of the current fiber only.
      Mwrap.quiet { Holders.new(origins, block, rounds.count).name(findings) }
      in_new_fiber { Result.new(findings, @allow_list, run, finder) }
    end

    # A new fiber has its own stack, so no stale pointer on ours keeps the check's garbage alive.
    def in_new_fiber(&work) = Mwrap.quiet { Fiber.new(blocking: true) { Mwrap.quiet { work.call } }.resume }

    # What a check found. Each list of findings is sorted with the largest first.
    class Result
      include Printable

      REMEDIES = { memory: "Raise max_memory (--max-memory).", time: "Raise max_time (--max-time).",
                   iterations: "Ask for more iterations.", decided: "Ask for more iterations.",
                   descriptors: "Close the files and sockets that the code opens, or raise `ulimit -n`.",
                   mappings: "Release what the code maps, or raise vm.max_map_count." }.freeze

      attr_reader :iterations, :seconds, :allowed, :undecided, :notes, :snapshot

      # The reason why the run cannot be called clean although no leak was found, or nil.
      attr_reader :doubt

      def initialize(findings, allow_list, run, finder)
        @iterations = run.rounds.count
        @seconds = run.seconds.round(2)
        @ending = run.ending
        @snapshot = finder.snapshot
        @allowed, others = Causes.new(snapshot).divide(findings, allow_list)
        @undecided, @leaks = others.partition { |finding| finding.verdict == :undecided }
        @residue = Residue.new(run.verdicts, findings, snapshot)
        @doubt = (find_doubt || rare_doubt(finder, allow_list) if @leaks.empty?)
        @notes = Notes.new(self, run, @residue, finder.rare_bytes).to_a
      end

      # Raises if the check had no verdict, so that an empty list always means "no leaks".
      def leaks = doubt ? raise(Inconclusive, to_s) : @leaks

      # The leaks that were found, whether or not the check had a verdict.
      def found = @leaks

      def leaks? = @leaks.any?
      def clean? = @leaks.empty? && conclusive?
      def conclusive? = doubt.nil?
      def inspect = "#<#{self.class} iterations=#{iterations} #{doubt ? "inconclusive" : "leaks=#{@leaks.inspect}"}>"

      def to_h
        { iterations: iterations, leaks: @leaks.map(&:to_h), conclusive: conclusive?, seconds: seconds,
          allowed: allowed.map(&:to_h), undecided: undecided.map(&:to_h), notes: [*doubt, *notes],
          unexplained_bytes_per_iteration: @residue.bytes_per_iteration }
      end

      private

      def find_doubt
        return "The ledger ran out of memory, so some blocks went unseen." if dropped?
        return @residue.doubt if @residue.doubt

        reason = shortcoming
        "#{reason} #{REMEDIES[@ending || :time]}" if reason
      end

      # Rare stacks have no objects of their own, so they are taken to have the classes of their line.
      def rare_doubt(finder, allow_list)
        parts = allowed.flat_map { [_1, *_1.parts] }.select { |part| part.objects.keys.any? { allow_list.match?(_1) } }
        line = (finder.rare_lines_beyond(allow_list) - parts.map { _1.stack.first }).first or return
        "#{line} also grows through rare stacks that are not allowed. If that is the same leak, allow that line."
      end

      def shortcoming
        return "That is too few to tell warm-up from a leak." if iterations < Limits::FEWEST
        return "Some sites still grew, but they may be caches that are filling." if undecided.any?
        return if allowed.any?
        return "The process reached the memory limit, with no site to blame." if @ending == :memory

        "The run was cut short, with no site to blame." if Supplies::NAMES.key?(@ending)
      end

      def dropped? = snapshot.facts.number("dropped_blocks").positive?
    end

    # The known leaks to ignore. A pattern is a Regexp, or a String that is matched literally.
    class AllowList
      def initialize(patterns)
        @patterns = [patterns].flatten.compact.map do |pattern|
          next pattern if pattern.is_a?(Regexp)
          next literal(pattern) if pattern.is_a?(String) && !pattern.empty?

          raise ArgumentError, "allow takes Regexps and Strings that are not empty, not #{pattern.inspect}"
        end
      end

      def empty? = @patterns.empty?
      def match?(text) = !text.empty? && @patterns.any? { |pattern| pattern.match?(text) }
      def cover?(finding) = (finding.stack + finding.frames.map(&:label) + finding.objects.keys).any? { match?(_1) }

      private

      # "app.rb:1" must not hide a leak at app.rb:12.
      def literal(text) = /#{Regexp.escape(Terminal.utf8(text))}#{"(?!\\d)" if text.b.match?(/:\d+\z/)}/
    end
  end
end

# Last, because reopening the class before it is defined would trigger its autoload, a circular require.
require_relative "causes"
require_relative "holders"
require_relative "notes"
require_relative "residue"
require_relative "rounds"
require_relative "run"
