# frozen_string_literal: true

require_relative "report"

module Mwrap
  module CLI
    class DiffCommand < ReportCommand
      USAGE = <<~TEXT
        Usage: mwrap diff [OPTIONS] OLD NEW

        Shows what grew and shrank. OLD and NEW are each a snapshot, a folder of them, which stands for
        its last processes that were alive together, or the pid of a running process and those below it.

          mwrap snapshot 4242 --gc -o before/
          mwrap diff before 4242 --gc
      TEXT

      private

      def groupings = Grouping::NAMES
      def define_watch_flag(_parser) = nil

      def run(sources)
        raise Failure, "diff takes OLD and NEW, but got #{sources.size}. See `#{name} --help`." if sources.size != 2

        check(sources)
        show(with_progress { compare(sources.fetch(0), sources.fetch(1)) })
      end

      def compare(old, new)
        before = load([old], alone: @alone || only_in?(new, old))
        report_of(load([new], alone: @alone || only_in?(old, new)), before)
      end

      # Whether the file is of this pid. Its workers are then left out, or all their memory would count as growth.
      def only_in?(file, source) = pid?(source) && File.file?(file) && Snapshot.load(file).pid == source.to_i
    end
  end
end
