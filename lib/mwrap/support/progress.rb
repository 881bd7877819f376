# frozen_string_literal: true

require_relative "clock"
require_relative "terminal"

module Mwrap
  # One line on a terminal that shows the progress of a long job.
  class Progress
    INTERVAL = 0.1
    ERASE = "\r\e[K"
    WIDTH = 78

    def self.on_terminal = new($stderr.tty? ? $stderr : nil)

    # If `io` is nil, nothing is shown.
    def initialize(io)
      @io = io
      @due = 0.0
      @shown = false
    end

    # The block returns the text. It is called at most once in each INTERVAL.
    def show
      now = Clock.now
      return if !@io || now < @due

      @due = now + INTERVAL
      @shown = true
      write("#{ERASE}#{Terminal.escape(yield)[0, WIDTH]}")
    end

    def clear
      write(ERASE) if @shown
      @shown = false
    end

    private

    def write(text)
      @io&.write(text)
    rescue IOError, SystemCallError
      @io = nil
    end
  end
end
