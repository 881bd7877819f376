# frozen_string_literal: true

require "tmpdir"
require_relative "../analysis/leaks/leaks"
require_relative "../processes/core_file"
require_relative "../views/text/leaks"
require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "reading"
require_relative "tracking"

module Mwrap
  module CLI
    class LeaksCommand < Command
      include Asking
      include Printing
      include Reading
      include Tracking

      USAGE = <<~TEXT
        Usage: mwrap leaks [OPTIONS] PID
               mwrap leaks [OPTIONS] CORE
               mwrap leaks [OPTIONS] -- COMMAND...

        Finds blocks that no pointer reaches, and says which line made them. A running process and
        those below it are scanned now. COMMAND and the Rubies that it starts are scanned as they end.
        A CORE may be of any program on glibc, and has lines if that ran under mwrap. Exits with 1 if any
        blocks were lost.

          mwrap leaks 4242
          mwrap leaks core.4242 --peek
          mwrap leaks -- ruby app.rb
          mwrap leaks --stack all --native 32 --peek -- bundle exec rake test
      TEXT

      private

      # More flags may follow a pid or a core. After `--`, either is the name of a program.
      def parse(arguments)
        words = parse_up_to_command(arguments)
        is_command = arguments[-words.size - 1] == "--"
        first = words.first.to_s
        raise Failure, "#{first}: #{is_command ? "command not found" : "no such file or command"}." if missing?(first)

        @source = is_command ? :command : source_in(first)
        @source == :command ? words : super(words)
      end

      # A program is run if it has the exec bit, or is on PATH. Any other path can only be meant as a core.
      def source_in(word)
        return :core if CoreFile.core?(word) && !CoreFile.program?(word)
        return :pid if pid?(word) || pid_file?(word)

        File.exist?(word) && !program?(word) ? :core : :command
      end

      def pid?(word) = word.b.match?(/\A\d+\z/)
      def program?(word) = !Executable.find(word).nil? || (File.file?(word) && File.executable?(word))

      # With no PATH, Ruby searches folders of its own.
      def missing?(word) = !word.empty? && !pid?(word) && ENV.key?("PATH") && !File.exist?(word) && !program?(word)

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

        leaks = find(words)
        print_result(leaks) { Text::LeaksView.new(leaks, width: width, limit: @limit || Text::LIMIT) }
        return 2 unless leaks.proven?
        return 1 if leaks.any?

        @command_failed ? 2 : 0
      end

      def find(words)
        return saved_leaks(scan_at_exit(words)) if @source == :command

        if tracking_options.any?
          raise Failure, "--stack and --native cannot change a #{@source == :pid ? "running process" : "core"}. " \
                         "Give them to `mwrap` when it starts."
        end
        Leaks.new(@source == :pid ? scan_now(words) : scan_cores(words), by: @by).tap do |leaks|
          raise Failure, "--by needs a ledger. This core's blocks have only a size and a type." if @by && !leaks.lines?
        end
      end

      # Of several cores of one process, the newest counts.
      def scan_cores(paths)
        paths.each { |path| refuse_stream(path) }
        scans = with_progress { paths.map { |path| CoreFile.new(path, progress).scan(peek: @peek || false) } }
        facts = scans.to_h { |scan| [scan, Leaks::Scan.new(scan).snapshot.facts] }
        scans.sort_by { |scan| -facts.fetch(scan).number("time") }.uniq { |scan| facts.fetch(scan).identity }
      end

      # Opening a FIFO would wait for a writer.
      def refuse_stream(path)
        return if !File.exist?(path) || File.file?(path) || File.directory?(path)

        raise Failure, "#{Terminal.utf8(path)}: a core can be read only from a regular file. Save it to one first."
      end

      def saved_leaks(scans)
        Leaks.new(scans, by: @by)
      rescue Snapshot::Invalid
        raise Failure, "the scan was cut short in #{AtomicFile.scratch_folder}. Set TMPDIR to a folder with room."
      end

      def scan_now(pids)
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
