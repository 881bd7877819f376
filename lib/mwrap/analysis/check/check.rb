# frozen_string_literal: true

require "monitor"
require_relative "../../processes/late_start"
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
  end
end

# Last, because reopening the class before it is defined would trigger its autoload, a circular require.
require_relative "allow_list"
require_relative "holders"
require_relative "result"
require_relative "rounds"
require_relative "run"
