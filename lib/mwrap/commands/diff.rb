# frozen_string_literal: true

require_relative "report"

module Mwrap
  module Commands
    # mwrap diff OLD NEW
    class Diff < Report
      USAGE = <<~TEXT
        Usage: mwrap diff [OPTIONS] OLD NEW

        Shows what grew and shrank. OLD and NEW are each a snapshot, or a folder of them, of which
        the newest of each process is counted.
      TEXT

      private

      def name = "mwrap diff"
      def usage = USAGE

      def run(sources)
        raise Failure, "diff takes OLD and NEW, but got #{sources.size}. See `#{name} --help`." if sources.size != 2

        before = histories(sources.first(1)).map(&:newest)
        show(histories(sources.last(1)), before)
      end
    end
  end
end
