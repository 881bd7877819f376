# frozen_string_literal: true

require "tmpdir"
require_relative "command"
require_relative "printing"
require_relative "tracking"
require_relative "../leaks"

module Mwrap
  module Commands
    # mwrap leaks -- COMMAND...
    class Leaks < Command
      include Printing
      include Tracking

      USAGE = <<~TEXT
        Usage: mwrap leaks [OPTIONS] -- COMMAND...

        Finds blocks that no pointer reaches, and says which line made them. COMMAND and the
        Rubies that it starts are scanned as they end. Exits with 1 if the program lost any.

          mwrap leaks -- ruby app.rb
          mwrap leaks --stack all --native 32 --peek -- bundle exec rake test
      TEXT

      private

      def name = "mwrap leaks"
      def usage = USAGE
      def parse(arguments) = parse_up_to_command(arguments)

      def define_flags(parser)
        define_tracking_flags(parser, %w[stack bt])
        parser.on("--peek", "Show the first bytes of a few lost blocks") { @peek = true }
        choice(parser, "--by KEY", Mwrap::Report::GROUPINGS.map(&:name), "line, or stack if kept") { |by| @by = by }
        number(parser, "-n", "--limit N", "Rows of text (default 20; 0 for all)") { |limit| @limit = limit }
        define_printing_flags(parser)
      end

      def run(command)
        raise Failure, "nothing to scan. Try `#{name} -- ruby app.rb`, or see `#{name} --help`." if command.empty?

        leaks = Mwrap::Leaks.new(scan_at_exit(command), by: @by, limit: @limit)
        print_result(leaks)
        return 1 if leaks.any?

        @command_failed ? 2 : 0
      end

      def scan_at_exit(command)
        Dir.mktmpdir("mwrap-leaks") do |folder|
          options = tracking_options.merge("leaks" => checked("leaks", "TMPDIR", folder), "peek" => @peek ? "1" : "0")
          # JSON must be all that is on standard output.
          status = Launcher.new(options).run(command, output: @format == "json" && !@output ? $stderr : $stdout)
          @command_failed = !status.success?
          Terminal.say("the command ended with #{status.to_s.sub(/\Apid \d+ /, "")}") if @command_failed
          read_findings(folder, status.pid)
        end
      end

      def read_findings(folder, pid)
        failure = Dir.glob("*.failed", base: folder).first
        raise Failure, File.read(File.join(folder, failure)) if failure

        files = Dir.glob("*.found", base: folder)
        if files.empty?
          raise Failure, "nothing was scanned: the command was not tracked, or ended by a signal, exit! or _exit."
        end

        Terminal.say("only the command's children were scanned") if files.none? { |file| file.to_i == pid }
        files.map { |file| File.binread(File.join(folder, file)) }
      end
    end
  end
end
