# frozen_string_literal: true

require_relative "command"
require_relative "../launcher"

module Mwrap
  module Commands
    # mwrap COMMAND...
    class Run < Command
      USAGE = <<~TEXT
        Usage: mwrap [OPTIONS] [--] COMMAND...
               mwrap SUBCOMMAND [OPTIONS]

        Runs COMMAND and charges each malloc'ed block to the Ruby line that caused it.
        As it ends, the lines that hold the most memory are printed to standard error.

          mwrap ruby app.rb
          mwrap --sample 512k --out tmp/mwrap --every 5m bundle exec puma

        Subcommands:
          report SOURCE...       Show what snapshots hold
          diff OLD NEW           Show what grew and shrank between snapshots
          doctor                 Check that tracking works here
      TEXT

      VARIABLE = <<~TEXT

        MWRAP=key:value,... in the environment takes stack, bt (for --native), sample, out,
        every and keep, and also:
          dump_path:FILE         At exit, append every location's totals (%p is the pid)
          dump_fd:N              Write them to descriptor N instead
          dump_min:SIZE          Only the locations that allocated more than SIZE
          dump_heap:MASK         Add 1 heap page statistics, 2 every page; 4 no locations
          locate:portable        Find lines through Ruby's public API alone (slower)
          seed:N                 Make --sample draw the same gaps on each run
      TEXT

      FLAGS = {
        "stack" => ["--stack N|all", "Ruby frames kept for each block (default 1: the line)"],
        "bt" => ["--native N", "C frames kept (default 0)"],
        "sample" => ["--sample SIZE", "Record about one block in each SIZE bytes, with whole stacks"],
        "out" => ["--out DIR", "Each Ruby process writes snapshots there (%p is the pid)"],
        "every" => ["--every TIME", "Write one this often, and not only at exit"],
        "keep" => ["--keep N", "Keep at most N for each process, spread over the run (default 24)"]
      }.freeze

      def initialize
        super
        @options = {}
      end

      private

      def name = "mwrap"
      def usage = USAGE

      # The command's own flags are not ours, and most runs need no parser at all.
      def parse(arguments)
        return arguments unless arguments.first&.start_with?("-")

        with_parser { |parser| parser.order(arguments.map(&:b)) }
      end

      def define_flags(parser)
        FLAGS.each { |key, words| parser.on(*words) { |value| @options[key] = checked(key, words.fetch(0), value) } }
        parser.on("-v", "--version", "Show the version") { finish("mwrap #{VERSION}") }
      end

      # A child may start in another folder, so it gets the whole path.
      def checked(key, flag, value)
        value = File.absolute_path(value, Dir.pwd.b.gsub("%", "%%")) if key == "out" && !value.empty?
        problem = value.include?(",") ? "cannot have a comma in it" : Launcher.problem_with("#{key}:#{value}")
        raise Failure, "#{flag.split.first} #{problem}, but got \"#{value}\"." if problem

        value
      end

      def epilogue = VARIABLE

      def run(command)
        raise Failure, "no command to run. Try `mwrap ruby app.rb`, or see `mwrap --help`." if command.empty?

        Launcher.new(@options).exec(command)
      end
    end
  end
end
