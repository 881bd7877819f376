# frozen_string_literal: true

module Mwrap
  class Check
    # One line on a terminal, redrawn in place.
    class Progress
      INTERVAL = 0.1
      ERASE = "\r\e[K"

      def initialize(io)
        @io = io
        @due = 0.0
      end

      def show(iterations, seconds)
        return if !@io || Gauge.now < @due

        @due = Gauge.now + INTERVAL
        write(format("#{ERASE}mwrap: checking, %s iterations in %.1f s", Formats::Units.count(iterations), seconds))
      end

      def clear = (Mwrap.quiet { write(ERASE) } if @due.positive?)

      private

      def write(text)
        @io&.write(text)
      rescue IOError, SystemCallError
        @io = nil
      end
    end
  end
end
