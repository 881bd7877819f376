# frozen_string_literal: true

require_relative "command"
require_relative "tracking"

module Mwrap
  module CLI
    class RunCommand < Command
      include Tracking

      USAGE = <<~TEXT
        Usage: mwrap [OPTIONS] [--] COMMAND...
               mwrap SUBCOMMAND [OPTIONS]

        Runs COMMAND and charges its blocks, objects and mappings to the Ruby lines that made them.
        As it ends, the lines that hold the most memory are printed to standard error.

          mwrap ruby app.rb
          mwrap --sample 512k --out tmp/mwrap --every 5m bundle exec puma

        Subcommands:
          diagnose SOURCE...     Say what is wrong with the memory, and what to do
          report SOURCE...       Show what snapshots hold
          diff OLD NEW           Show what grew and shrank between snapshots
          spikes SOURCE...       Show the requests and jobs that needed most at once
          check -e CODE          Run CODE over and over, and say whether it leaks
          leaks PID|-- COMMAND   Find blocks that no pointer reaches
          memory SOURCE          Show where the RSS is
          heap histo|top|why ... Ruby objects: what piles up, and who keeps it
          ps                     List the running processes that can be asked
          top [PID]              Watch them, by line
          snapshot PID -o FILE   Save what one holds now
          serve                  Show them all in a browser, and to Prometheus
          attach PID, detach PID Track a Ruby that was started without mwrap
          replay TRACE           Try the same malloc calls on each allocator
          doctor                 Check that tracking works here
      TEXT

      VARIABLE = <<~TEXT

        MWRAP=key:value,... in the environment takes stack, bt (for --native), sample, objects,
        out, every, keep, out_limit, alarm, listen:0 and trace_objects:1, and also:
          sockets:DIR            Put the control sockets under DIR instead of /tmp
          dump_path:FILE         At exit, append every location's totals (%p is the pid)
          dump_fd:N              Write them to descriptor N instead
          dump_min:SIZE          Only the locations that allocated more than SIZE
          dump_heap:MASK         Add 1 heap page statistics, 2 every page; 4 no locations
          locate:portable        Find lines through Ruby's public API alone (slower)
          seed:N                 Make --sample draw the same gaps on each run
      TEXT

      private

      def parse(arguments) = parse_up_to_command(arguments)

      def define_flags(parser)
        define_tracking_flags(parser)
        parser.on("--no-listen", "Open no control socket in Ruby processes") { tracking_options["listen"] = "0" }
        parser.on("--trace-objects", "Have Ruby note each object's line, for heap dumps (slow)") do
          tracking_options["trace_objects"] = "1"
        end
        parser.on("-v", "--version", "Show the version") { finish("mwrap #{VERSION}") }
      end

      def epilogue = VARIABLE

      def run(command)
        raise Failure, "no command to run. Try `mwrap ruby app.rb`, or see `mwrap --help`." if command.empty?

        Launcher.new(tracking_options).exec(command)
      end
    end
  end
end
