# frozen_string_literal: true

require_relative "../../support/mixins"
require_relative "causes"
require_relative "notes"
require_relative "residue"

module Mwrap
  class Check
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
        parts = allowed.flat_map { [_1, *_1.parts] }.select { |part| allow_list.objects_in(part).positive? }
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
  end
end
