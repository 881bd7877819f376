# frozen_string_literal: true

require "rbconfig"
require "tmpdir"
require_relative "command"
require_relative "printing"
require_relative "tracking"
require_relative "../check"

module Mwrap
  module Commands
    # mwrap check [-r FILE]... -e CODE
    class Check < Command
      include Printing
      include Tracking

      USAGE = <<~TEXT
        Usage: mwrap check [OPTIONS] [-r FILE]... -e CODE

        Runs CODE over and over, and reports what keeps growing. Exits with 0 if nothing leaks,
        1 if something does, and 2 if the code raised or the check could not tell.

          mwrap check -r json -e 'JSON.generate([1, 2])'
          bundle exec mwrap check -I lib -r ./test/workload.rb -e work
      TEXT
      SUBJECT = File.expand_path("../check/subject.rb", File.dirname(__FILE__))
      SECONDS = { /\A(s|secs?|seconds?|)\z/ => 1, /\Ams\z/ => 0.001, /\A(m|mins?|minutes?)\z/ => 60,
                  /\A(h|hours?)\z/ => 3600 }.freeze
      BYTES = { /\A(b|bytes?|)\z/ => 1, /\Ak(i?b)?\z/ => 1 << 10, /\Am(i?b)?\z/ => 1 << 20,
                /\Ag(i?b)?\z/ => 1 << 30 }.freeze

      def initialize
        super
        @code = []
        @requires = []
        @load_path = []
        @allowed = []
        @limits = {}
      end

      private

      def name = "mwrap check"
      def usage = USAGE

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
        quantity(parser, :time, "--time TIME", SECONDS, "How long to run when there is no doubt (default 5s)")
        quantity(parser, :max_time, "--max-time TIME", SECONDS, "How long at most (default 3 times --time)")
        quantity(parser, :max_memory, "--max-memory SIZE", BYTES, "Stop at this much growth (default 512M)")
        number(parser, "--iterations N", "Run this many, however long they take") do |count|
          fewest = Mwrap::Check::Limits::FEWEST
          raise Failure, "--iterations takes #{fewest} or more, to tell warm-up from a leak." if count < fewest

          @limits[:iterations] = count
        end
      end

      def quantity(parser, key, flag, units, description)
        parser.on(flag, description) do |text|
          digits, unit = text.downcase.match(/\A\s*(\d{1,15}(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*\z/)&.captures
          amount = digits.to_f * (units.find { |names, _| names.match?(unit) }&.last || 0)
          raise OptionParser::InvalidArgument, text unless amount.positive?

          @limits[key] = amount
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

        answer = ask_subject
        return complain(answer) if answer.is_a?(Array)

        print_result(answer)
        return 1 if answer.leaks?

        answer.conclusive? ? 0 : 2
      end

      def complain(lines)
        Terminal.say(lines.fetch(0))
        lines.drop(1).each { |line| $stderr.write("#{Terminal.escape(line)}\n") }
        2
      end

      def job
        files = @requires.select { |file| File.file?(file) }.to_h { |file| [file, File.absolute_path(file)] }
        { code: @code.map { |code| code.dup.force_encoding(Encoding::UTF_8) }.join("\n"), requires: @requires,
          files: files, load_path: @load_path.map { |folder| File.absolute_path(folder) },
          options: @limits.merge(allow: @allowed) }
      end

      def ask_subject
        Dir.mktmpdir("mwrap-check") do |folder|
          File.binwrite("#{folder}/job", Marshal.dump(job))
          status = start_subject(folder)
          unless File.size?("#{folder}/answer")
            raise Failure, "Ruby ended with #{status.to_s.sub(/\Apid \d+ /, "")} before the check was done."
          end

          Marshal.load(File.binread("#{folder}/answer")) # rubocop:disable Security/MarshalLoad -- our child's
        end
      end

      # The code's own output must not mix with JSON.
      def start_subject(folder)
        library = File.dirname(Launcher.library, 2)
        command = [RbConfig.ruby, "-I", library, "-e", "require ARGV.shift; Mwrap::Check::Subject.new(ARGV.shift).run"]
        Launcher.new(tracking_options).run([*command, SUBJECT, folder], output: @format == "json" ? $stderr : $stdout)
      end
    end
  end
end
