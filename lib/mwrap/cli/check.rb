# frozen_string_literal: true

require "rbconfig"
require "tmpdir"
require_relative "../analysis/check/child"
require_relative "../support/quantity"
require_relative "../views/text/check"
require_relative "command"
require_relative "printing"
require_relative "tracking"

module Mwrap
  module CLI
    class CheckCommand < Command
      include Printing
      include Tracking

      USAGE = <<~TEXT
        Usage: mwrap check [OPTIONS] [-r FILE]... -e CODE

        Runs CODE over and over, and reports what keeps growing. Exits with 0 if nothing leaks,
        1 if something does, and 2 if the code raised or the check could not tell.

          mwrap check -r json -e 'JSON.generate([1, 2])'
          bundle exec mwrap check -I lib -r ./test/workload.rb -e work
      TEXT
      SECONDS_TO_END = 2
      CHILD = File.expand_path("../analysis/check/child.rb", File.dirname(__FILE__))

      def initialize
        super
        @code = []
        @requires = []
        @load_path = []
        @allowed = []
        @limits = {}
      end

      private

      def define_flags(parser)
        parser.on("-e CODE", "One iteration. Several are joined as lines") { |code| @code << code }
        parser.on("-r", "--require FILE", "Load this file or library first") { |file| @requires << file }
        parser.on("-I DIR", "Add to $LOAD_PATH") { |folders| @load_path.concat(folders.split(":")) }
        parser.on("--allow PATTERN", "A known leak: text in its stack, or /REGEXP/") do |text|
          @allowed << pattern(text)
        end
        define_limit_flags(parser)
        define_tracking_flags(parser, %w[bt])
        define_printing_flags(parser)
      end

      def define_limit_flags(parser)
        limit(parser, :time, "--time TIME", :seconds, "How long to run when there is no doubt (default 5s)")
        limit(parser, :max_time, "--max-time TIME", :seconds, "How long at most (default 3 times --time)")
        limit(parser, :max_memory, "--max-memory SIZE", :bytes, "Stop at this much growth (default 512M)")
        number(parser, "--iterations N", "Run this many, however long they take") do |count|
          fewest = Check::Limits::FEWEST
          raise Failure, "--iterations takes #{fewest} or more, to tell warm-up from a leak." if count < fewest

          @limits[:iterations] = count
        end
      end

      # `unit` is the method of Quantity that reads the flag's value.
      def limit(parser, key, flag, unit, description)
        parser.on(flag, description) do |text|
          @limits[key] = Quantity.public_send(unit, text)
          raise OptionParser::InvalidArgument, text unless @limits[key]&.positive?
        end
      end

      def pattern(text)
        raise OptionParser::InvalidArgument, '""' if text.empty?

        source = text[%r{\A/(.+)/\z}m, 1]
        source ? Regexp.new(source) : text
      rescue RegexpError => e
        raise Failure, "--allow got a bad pattern: #{e.message}"
      end

      def run(arguments)
        raise Failure, "unexpected #{arguments.first}. Give files with -r, and code with -e." if arguments.any?
        raise Failure, "nothing to check. Try `#{name} -r ./app.rb -e work`, or see `#{name} --help`." if @code.empty?

        answer = ask_child
        return complain(answer) if answer.is_a?(Array)

        print_result(answer) { Text::CheckView.new(answer, width: width) }
        return 1 if answer.leaks?

        answer.conclusive? ? 0 : 2
      end

      def complain(lines)
        Terminal.say(lines.fetch(0), lines.drop(1))
        2
      end

      def job
        files = @requires.select { |file| File.file?(file) }.to_h { |file| [file, File.absolute_path(file)] }
        { code: @code.map { |code| code.dup.force_encoding(Encoding::UTF_8) }.join("\n"), requires: @requires,
          files: files, load_path: @load_path.map { |folder| File.absolute_path(folder) },
          options: @limits.merge(allow: @allowed) }
      end

      def ask_child
        Dir.mktmpdir("mwrap-check", temporary_folder) do |folder|
          File.binwrite("#{folder}/job", Marshal.dump(job))
          File.binwrite("#{folder}/answer", Marshal.dump(nil).ljust(Check::Child::RESERVED_BYTES))
          status = run_child(folder)
          Marshal.load(File.binread("#{folder}/answer")) or # rubocop:disable Security/MarshalLoad -- from our child
            raise Failure, "Ruby ended with #{status.to_s.sub(/\Apid \d+ /, "")} before the check was done."
        end
      rescue Errno::ENOSPC, Errno::EDQUOT, Errno::EROFS, Errno::EACCES, Errno::EPERM => e
        raise Failure, Check::Child.cannot_write(temporary_folder, e)
      end

      def temporary_folder = @temporary_folder ||= AtomicFile.scratch_folder

      def run_child(folder)
        Thread.handle_interrupt(SignalException => :never) { @waiter = Process.detach(start_child(folder)) }
        @waiter&.value
      ensure
        @waiter&.then { |waiter| end_child(waiter, loading: File.exist?("#{folder}/job")) if waiter.alive? }
      end

      # A child that is still loading has nothing to clean up, and TERM would have it print the summary at exit.
      def end_child(waiter, loading:)
        return if !loading && Process.kill(:TERM, waiter.pid) && waiter.join(SECONDS_TO_END)

        Process.kill(:KILL, waiter.pid)
        waiter.join(SECONDS_TO_END)
      rescue Errno::ESRCH
        nil
      end

      # With --format json the child's output goes to standard error, so that it does not mix with the JSON.
      # The child starts out ignoring Ctrl-C, at which a Ruby that is still loading would print a backtrace.
      def start_child(folder)
        script = "require ARGV.shift; require ARGV.shift; Mwrap::Check::Child.new(ARGV.shift).run"
        command = [RbConfig.ruby, "-I", File.dirname(Library.path, 2), "-e", script, Launcher.entry, CHILD, folder]
        output = @format == "json" ? $stderr : $stdout
        Launcher.new({ "objects" => "off", **tracking_options }).start(command, output: output) do
          Signal.trap("INT", "IGNORE")
        end
      end
    end
  end
end
