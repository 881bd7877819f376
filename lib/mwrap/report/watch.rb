# frozen_string_literal: true

require_relative "../failure"
require_relative "../report"

module Mwrap
  class Report
    # Takes snapshots of running processes over some seconds, and makes a history of each.
    class Watch
      STEPS = 6

      # The block returns a snapshot of each process.
      def initialize(seconds, &take)
        @seconds = seconds
        @take = take
        @rounds = []
      end

      # The block is told of processes that came or went.
      def histories(&)
        take_rounds(&)
        raise Failure, "the watch ended too soon to tell what grows." if @rounds.size < Rise::ENOUGH

        running, ended = processes.partition { |snapshots| @rounds.fetch(-1).include?(snapshots.fetch(-1)) }
        ended.each { |snapshots| yield "process #{snapshots.fetch(0).pid} left during the watch, and is not counted." }
        running.map do |snapshots|
          newest = snapshots.fetch(-1)
          yield "process #{newest.pid} came too late to tell what grows in it." if snapshots.size < Rise::ENOUGH
          History.new(newest, snapshots.take(snapshots.size - 1), watched: true)
        end
      end

      private

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC).to_f
      def processes = @rounds.flatten.group_by { |snapshot| snapshot.facts.identity }.values

      # After a slow round the processes still get time to work, or there would be nothing to see.
      def take_rounds
        step = @seconds / STEPS
        due = now
        (0..STEPS).each do |round|
          sleep([due - now, step / 2].max) unless round.zero?
          due += step
          @rounds << @take.call
        end
      rescue Interrupt
        nil
      rescue Remote::Unreachable => e
        raise if @rounds.size < Rise::ENOUGH

        yield "the watch ended early: #{e.message}"
      end
    end
  end
end
