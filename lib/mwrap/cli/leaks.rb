# frozen_string_literal: true

require "tmpdir"
require_relative "../analysis/leaks/leaks"
require_relative "../views/text/leaks"
require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "tracking"

module Mwrap
  module CLI
    class LeaksCommand < Command
      include Asking
      include Printing
      include Tracking

      USAGE = <<~TEXT
        Usage: mwrap leaks [OPTIONS] PID
               mwrap leaks [OPTIONS] -- COMMAND...

        Finds blocks that no pointer reaches, and says which line made them. A running process and
        those below it are scanned now. COMMAND and the Rubies that it starts are scanned as they end.
        Exits with 1 if any were lost.

          mwrap leaks 4242
          mwrap leaks -- ruby app.rb
          mwrap leaks --stack all --native 32 --peek -- bundle exec rake test
      TEXT

      private

      # A number is a pid, and more flags may follow it. After `--` it is the name of a program.
      def parse(arguments)
        words = parse_up_to_command(arguments)
        @running = words.first.to_s.b.match?(/\A\d+\z/) && arguments[-words.size - 1] != "--"
        @running ? super(words) : words
      end

      def define_flags(parser)
        define_tracking_flags(parser, %w[stack bt])
        parser.on("--peek", "Show the first bytes of a few lost blocks") { @peek = true }
        choice(parser, "--by KEY", Grouping::NAMES.map(&:name), "line, or stack if kept") { |by| @by = by }
        number(parser, "-n", "--limit N", "Rows of text (default 20; 0 for all)") { |limit| @limit = limit }
        define_printing_flags(parser)
        define_alone_flag(parser)
        define_force_flag(parser)
      end

      def run(words)
        raise Failure, "nothing to scan. Try `#{name} PID` or `#{name} -- ruby app.rb`." if words.empty?

        leaks = @running ? Leaks.new(scan_now(words), by: @by) : saved_leaks(scan_at_exit(words))
        print_result(leaks) { Text::LeaksView.new(leaks, width: width, limit: @limit || Text::LIMIT) }
        return 1 if leaks.any?

        @command_failed ? 2 : 0
      end

      def saved_leaks(scans)
        Leaks.new(scans, by: @by)
      rescue Snapshot::Invalid
        raise Failure, "the scan was cut short in #{AtomicFile.scratch_folder}. Set TMPDIR to a folder with room."
      end

      def scan_now(pids)
        if tracking_options.any?
          raise Failure, "--stack and --native cannot change a running process. Give them to `mwrap` when it starts."
        end

        selection(pids.map { |pid| pid_from(pid) }).ask do |remote|
          remote.scan(peek: @peek, force: @force) { |warning| say(warning) }
        end
      end

      def scan_at_exit(command)
        raise Failure, "--alone goes with a pid, not with a command." if @alone

        Dir.mktmpdir("mwrap-leaks", AtomicFile.scratch_folder) do |folder|
          options = tracking_options.merge("leaks" => checked("leaks", "TMPDIR", folder), "peek" => @peek ? "1" : "0")
          options["force"] = "1" if @force
          # Standard output must hold nothing but the JSON.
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
