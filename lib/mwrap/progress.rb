# frozen_string_literal: true

require_relative "terminal"

module Mwrap
  # One line on a terminal that says how far some long work has come.
  class Progress
    INTERVAL = 0.1
    ERASE = "\r\e[K"
    WIDTH = 78

    def self.on_terminal = new($stderr.tty? ? $stderr : nil)

    # With no `io` it is silent.
    def initialize(io)
      @io = io
      @due = 0.0
      @shown = false
    end

    # The block gives the text, and is called only when it is time for one.
    def show
      now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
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
