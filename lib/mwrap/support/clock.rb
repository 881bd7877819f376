# frozen_string_literal: true

module Mwrap
  # Seconds for measuring durations. Unlike the time of day, they never jump.
  # Process.clock_gettime will not do, because test suites freeze it and spy on it.
  module Clock
    def self.now = Native.microseconds / 1e6
  end
end
