# frozen_string_literal: true

require "set"

module Mwrap
  module Commands
    # What the commands that ask running processes share.
    module Asking
      TIME = /\A(\d{1,9}(?:\.\d+)?|\.\d+) ?(ms|s|sec|m|min|h|)\z/i
      SECONDS = { "ms" => 0.001, "m" => 60.0, "min" => 60.0, "h" => 3600.0 }.freeze
      LEAST_SECONDS = 0.1

      private

      def define_alone_flag(parser)
        parser.on("--alone", "A pid is that process alone, without those below it") { @alone = true }
      end

      def time(parser, flag, description)
        parser.on(flag, description) do |text|
          seconds = text[TIME, 1].to_f * SECONDS.fetch(text[TIME, 2].to_s.downcase, 1.0)
          next yield seconds if seconds >= LEAST_SECONDS

          raise Failure, "#{flag.split.first} takes a time from 100ms, such as 10s or 5m; not \"#{text}\"."
        end
      end

      def pid_from(word)
        return word.to_i if word.match?(/\A\d+\z/)

        raise Failure, "\"#{word}\" is not a pid. `mwrap ps` lists the processes that can be asked."
      end

      def selection(pids, alone: @alone) = Remote::Selection.new(pids, alone: alone) { |message| say(message) }

      # A watch would repeat itself.
      def say(message)
        Terminal.say(message) if (@said ||= Set.new).add?(message)
      end
    end
  end
end
