# frozen_string_literal: true

require "monitor"
require_relative "leaks"
require_relative "progress"
%w[allowance census finding gauge history holders inquiry limits naming object_origins reading result rounds
   sites text trend verdicts].each { |file| require_relative "check/#{file}" }

module Mwrap
  # Runs a block in growing rounds, with a reading after each, until it can say what leaks.
  class Check
    # A check cannot be made here, or a limit ended it before it could tell.
    class Inconclusive < Error; end

    # Readings cover the whole process, so two checks at once would see each other's blocks.
    TURN = Monitor.new

    def initialize(allow: nil, progress: $stderr.tty?, **limits)
      @limits = Limits.new(**limits)
      @allowance = Allowance.new(allow)
      @progress = Progress.new(progress ? $stderr : nil)
    end

    def run(&block)
      TURN.synchronize do
        Mwrap.start do
          refuse_if_blind
          Native.with_whole_stacks { investigate(block) }
        end
      end
    ensure
      Mwrap.quiet { @progress.clear }
    end

    private

    def refuse_if_blind
      if Mwrap.quiet { |depth| depth } > 1
        raise Inconclusive, "a check sees nothing inside Mwrap.quiet. Call it outside."
      end
      return if Mwrap.stats[:sample_bytes].zero?

      raise Inconclusive, "tracking is sampled, so a small leak would go unseen. Run without --sample."
    end

    def investigate(block)
      rounds = Mwrap.quiet { Rounds.new(block, @progress) }
      inquiry = Mwrap.quiet { Inquiry.new(@limits, rounds) }
      until inquiry.ending
        rounds.run(inquiry.target) { inquiry.interrupt? }
        aside { inquiry.read }
      end
      conclude(inquiry, rounds, block)
    end

    def conclude(inquiry, rounds, block)
      naming = aside { Naming.new(inquiry.history, inquiry.verdicts) }
      origins = ObjectOrigins.new(naming.classes)
      origins.trace { rounds.run(rounds.count + naming.iterations_to_trace) { inquiry.too_large? } }
      findings = aside { naming.findings(origins) }
      result = aside { Result.new(findings, @allowance, inquiry, naming) }
      # Not aside, where this fiber's locals would have no names.
      Mwrap.quiet { Holders.new(origins, block).name(findings) }
      result
    end

    # On a stack of its own, so that no stale word keeps the check's garbage alive.
    def aside(&work) = Mwrap.quiet { Fiber.new(blocking: true) { Mwrap.quiet { work.call } }.resume }
  end
end
