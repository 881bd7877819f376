# frozen_string_literal: true

module Mwrap
  # Seconds for measuring durations. Unlike the time of day, they never jump.
  module Clock
    def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC).to_f
  end
end
