# frozen_string_literal: true

require_relative "../processes/listing"
require_relative "../views/text/listing"
require_relative "asking"
require_relative "command"
require_relative "printing"

module Mwrap
  module CLI
    class PsCommand < Command
      include Asking
      include Printing

      USAGE = <<~TEXT
        Usage: mwrap ps [OPTIONS] [PID...]

        Lists the running processes that can be asked, or else these and those below them.
      TEXT

      private

      def define_flags(parser)
        parser.on("--gc-stat", "Also show each process's GC.stat") { @gc_stat = true }
        define_alone_flag(parser)
        define_printing_flags(parser)
      end

      def run(words)
        remotes = words.empty? ? Remote.all : selection(words.map { |word| pid_from(word) }).remotes
        listing = Listing.new(remotes, gc_stat: @gc_stat) { |warning| say(warning) }
        print_result(listing) { Text::ListingView.new(listing, width: width) }
        0
      end
    end
  end
end
