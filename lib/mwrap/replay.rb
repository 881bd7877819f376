# frozen_string_literal: true

require_relative "progress"
require_relative "replay/allocator"
require_relative "replay/comparison"
require_relative "replay/memory_cap"
require_relative "replay/outcome"
require_relative "replay/program"
require_relative "replay/trace"

module Mwrap
  # Makes a trace's calls on each of several allocators, several times.
  class Replay
    REPEATS = 3

    def initialize(path, repeats: nil, max_memory: nil, progress: Progress.on_terminal)
      @trace = Trace.new(path, max_memory || MemoryCap.default)
      @repeats = repeats || (Program.profiled? ? 1 : REPEATS)
      @progress = progress
      @notes = []
    end

    # With no allocators, it takes each that is installed, and goes on without one that fails.
    def compare(allocators)
      @is_strict = allocators.any?
      allocators.each { |allocator| allocator.verify(@trace) }
      @progress.show { "Checking #{@trace.path}" }
      @trace.survey
      outcomes = (@is_strict ? allocators : installed).map { |allocator| Outcome.new(allocator, @trace) }
      # Interleaved, so that a busy spell of the machine falls on all alike.
      @repeats.times { |round| outcomes.select! { |outcome| run(outcome, round) } }
      raise Failure, @notes.last.to_s if outcomes.empty?

      Comparison.new(@trace, outcomes, @notes)
    ensure
      @progress.clear
    end

    private

    def installed
      present, absent = Allocator.known.partition { |allocator| allocator.installed?(@trace) }
      @notes << "Not installed, or not usable here: #{absent.map(&:name).join(", ")}." if absent.any?
      present
    end

    def run(outcome, round)
      outcome.run do |calls|
        @progress.show { "Run #{round + 1} of #{@repeats}, #{100 * calls / @trace.calls}%: #{outcome.allocator.name}" }
      end
      true
    rescue Failure => e
      message = "#{outcome.allocator.name}: #{e.message}"
      raise Failure, message if @is_strict

      @notes << message
      false
    end
  end
end
