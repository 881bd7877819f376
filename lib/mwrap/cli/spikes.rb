# frozen_string_literal: true

require_relative "../views/text/spikes"
require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "reading"

module Mwrap
  module CLI
    class SpikesCommand < Command
      include Asking
      include Printing
      include Reading

      USAGE = <<~TEXT
        Usage: mwrap spikes [OPTIONS] SOURCE...

        Shows the requests and jobs that needed most memory at once, with their lines, even if that
        memory is long gone. A SOURCE is a snapshot, a folder of them as `mwrap --out DIR` writes, a
        core file, or the pid of a running process, which stands for those below it too. Every process in
        a folder counts, and those that were killed are named.
      TEXT

      def initialize
        super
        @format = "text"
        @all = true
      end

      private

      def define_flags(parser)
        define_printing_flags(parser)
        help = "Rows (default #{Text::SpikesView::LIMIT}, and all in JSON; 0 for all)"
        number(parser, "-n", "--limit N", help) { |limit| @limit = limit }
        define_alone_flag(parser)
      end

      def run(sources)
        raise Failure, "no snapshot given. Try `#{name} DIR` or `#{name} PID`." if sources.empty?

        spikes = with_progress { spikes_of(read(sources) { |pid| take(pid) }) }
        print_result(@format == "json" ? spikes.to_h(@limit || 0) : nil) do
          Text::SpikesView.new(spikes, width: width, limit: @limit || Text::SpikesView::LIMIT)
        end
        0
      end

      def take(pid) = selection([pid]).ask { |remote| remote.snapshot { |warning| say(warning) } }

      def spikes_of(found)
        warn_of_labels([found])
        Spikes.new(found.histories.map(&:newest)).tap { |spikes| spikes.unfinished = found.unfinished }
      end
    end
  end
end
