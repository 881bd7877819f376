# frozen_string_literal: true

require "set"
require_relative "../processes/cluster"
require_relative "../support/quantity"

module Mwrap
  module CLI
    # Flags and helpers for the commands that ask running processes.
    module Asking
      LEAST_SECONDS = 0.1

      private

      def parse(arguments) = super.map { |word| pid_file?(word) ? read_pid(word) : word }
      def pid_file?(word) = word.b.end_with?(".pid") && !File.directory?(word)

      def read_pid(path)
        File.binread(path, 64).to_s[/\A\s*([1-9]\d{0,8})\s*$/, 1] or
          raise Failure, "#{Terminal.utf8(path)} does not start with a pid. `mwrap ps` lists the processes."
      rescue SystemCallError => e
        raise Failure, "#{Terminal.utf8(path)}: cannot be read: #{Terminal.reason(e)}."
      end

      def define_alone_flag(parser)
        parser.on("--alone", "A pid is that process alone, without those below it") { @alone = true }
      end

      def define_force_flag(parser, *more)
        parser.on("--force", "Go on even if the container seems to lack the memory", *more) { @force = true }
      end

      def time(parser, flag, description)
        parser.on(flag, description) do |text|
          seconds = Quantity.seconds(text) || 0.0
          next yield seconds if seconds >= LEAST_SECONDS

          raise Failure, "#{flag.split.first} takes a time from 100ms, such as 10s or 5m; not \"#{text}\"."
        end
      end

      def pid_from(word)
        return word.to_i if word.match?(/\A\d+\z/)

        raise Failure, "\"#{word}\" is not a pid. `mwrap ps` lists the processes that can be asked."
      end

      def one_pid(words) = words.join(" ")[/\A[1-9]\d{0,8}\z/]&.to_i || raise(Failure, "give one pid: `#{name} PID`.")

      def selection(pids, alone: @alone) = Selection.new(pids, alone: alone) { |message| say(message) }

      # Prints each message once, because a watch would otherwise repeat it in every round.
      def say(message)
        Terminal.say(message) if (@said ||= Set.new).add?(message)
      end
    end
  end
end
