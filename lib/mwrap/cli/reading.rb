# frozen_string_literal: true

require_relative "../analysis/report/sources"
require_relative "../support/progress"

module Mwrap
  module CLI
    # For the commands that read snapshots, folders and cores.
    module Reading
      private

      def define_all_flag(parser)
        parser.on("--all", "Add up every process in a folder, even those that were replaced") { @all = true }
      end

      def progress = @progress ||= Progress.on_terminal

      # The block takes a pid, and returns snapshots of the processes that it stands for.
      def read(words, any_core: false, &running)
        Report::Sources.new(words, running: running, all: @all || false, any_core: any_core,
                                   progress: progress) do |message|
          progress.clear
          Terminal.say(message)
        end
      end

      # YJIT halves the time that the snapshots of a large application take.
      def enable_jit = (RubyVM::YJIT.enable if defined?(RubyVM::YJIT.enable))

      def with_progress
        yield
      ensure
        progress.clear
      end

      def warn_of_labels(sources)
        paths = sources.flat_map(&:relabelled).uniq
        return if paths.empty?

        progress.clear
        which = Terminal.utf8(paths.fetch(0)) + (paths.one? ? "" : " and #{paths.size - 1} more")
        Terminal.say("the pid, times or occasion do not match their checksum in #{which}. Each snapshot's figures " \
                     "are intact, but rates and the choice of processes rest on those labels.")
      end
    end
  end
end
