# frozen_string_literal: true

require_relative "remote"
require_relative "attachment/debugger"
require_relative "attachment/job"
require_relative "attachment/mailbox"
require_relative "attachment/script"
require_relative "attachment/target"

module Mwrap
  # Starts tracking in another process. gdb only queues a job there, and Ruby runs it at a safe point.
  class Attachment
    PAUSE = 0.02

    # The options have MWRAP's keys, and the timeout is in seconds.
    def initialize(pid, options, timeout:)
      @target = Target.new(pid)
      @options = options
      @timeout = timeout
    end

    def call
      @deadline = now + @timeout
      @target.check(Job.files)
      debugger = Debugger.new(@target)
      Mailbox.open(@target) do |mailbox|
        queue(debugger, Script.new(@target, Job.code(mailbox.path, @options)))
        await(mailbox)
      end
      Remote.find(@target.pid)
    end

    private

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    def queue(debugger, script)
      until debugger.run(script.to_s, [@deadline - now, 0.0].max)
        time_out("was starting, or had its signals blocked, for all of #{@timeout} s") if now > @deadline
        sleep(PAUSE)
      end
    end

    def await(mailbox)
      until mailbox.answer
        @target.refuse("ended before tracking could start.") if @target.ended?
        give_up(mailbox) if now > @deadline
        sleep(PAUSE)
      end
      problem = mailbox.answer.to_s
      @target.refuse(problem) unless problem.empty?
    end

    def give_up(mailbox)
      mailbox.withdraw
      @target.refuse("is still loading mwrap after #{@timeout} s. See `mwrap ps` in a moment.") if mailbox.taken?
      time_out("reached no safe point in #{@timeout} s, as when a C call holds the GVL or blocks the main thread")
    end

    def time_out(what) = @target.refuse("#{what}. It runs on untracked. Try again, or raise --timeout.")
  end
end
