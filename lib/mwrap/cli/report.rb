# frozen_string_literal: true

require_relative "../views/text/report"
require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "reading"

module Mwrap
  module CLI
    class ReportCommand < Command
      include Asking
      include Printing
      include Reading

      USAGE = <<~TEXT
        Usage: mwrap report [OPTIONS] SOURCE...

        Shows what holds memory. A SOURCE is a snapshot, a folder of them as `mwrap --out DIR` writes,
        a core file, or the pid of a running process, which stands for those below it too. The newest
        snapshot of each process is counted, and older ones give trends. Of a folder's processes, the
        last that were alive together are counted.

          mwrap report snapshots --by app
          mwrap report 4242 --watch 10s
      TEXT
      FORMATS = %w[text json csv folded pprof html].freeze
      # Formats that consist of stacks, and so default to `--by stack`.
      STACK_FORMATS = %w[folded pprof].freeze
      # Formats whose readers would not see notes, which are therefore printed to standard error.
      BARE_FORMATS = %w[csv folded pprof].freeze

      def initialize
        super
        @format = "text"
        @limit = Text::LIMIT
      end

      private

      def define_flags(parser)
        choice(parser, "--by KEY", groupings.map(&:name)) { |by| @by = by.to_sym }
        choice(parser, "--sort FIGURE", Report::SORTS.keys.map(&:name)) { |sort| @sort = sort.to_sym }
        define_printing_flags(parser, FORMATS)
        number(parser, "--min-age N", "Count only blocks and objects that have outlived N GCs") { |age| @min_age = age }
        number(parser, "-n", "--limit N", "Rows of text (default #{@limit}; 0 for all)") { |limit| @limit = limit }
        define_all_flag(parser)
        define_alone_flag(parser)
        parser.on("--[no-]gc", "Have running processes collect their garbage first") { |gc| @gc = gc }
        define_watch_flag(parser)
      end

      def groupings = [*Grouping::NAMES, :require]

      def define_watch_flag(parser)
        time(parser, "--watch TIME", "Show what grows in that time. Takes 7 GCs, unless --no-gc") { |s| @watch = s }
      end

      def run(sources)
        if sources.empty?
          raise Failure, "no snapshot given. Try `#{name} DIR` or `#{name} PID`, or see `#{name} --help`."
        end

        check(sources)
        return show_loads(sources) if @by == :require

        seconds = @watch
        seconds ? show(build(watch(sources, seconds), nil)) : show(with_progress { report_of(load(sources), nil) })
      end

      def show_loads(sources)
        unless %w[text json].include?(@format) && [@watch, @sort, @min_age].none?
          raise Failure, "--by require is a tree, as text or json. It takes no --watch, --sort or --min-age."
        end

        require_relative "../views/text/loads"
        loads = with_progress { Loads.largest(load(sources).histories.map(&:newest)) }
        print_result(loads) { Text::LoadsView.new(loads, limit: @limit, width: width) }
        0
      end

      def pid?(source) = Report::Sources.pid?(source)

      def check(sources)
        raise Failure, "pprof is binary. Add `-o FILE`." if @format == "pprof" && !@output && $stdout.tty?
        return unless @gc && sources.none? { |source| pid?(source) }

        raise Failure, "--gc needs the pid of a running process. For snapshots, `--min-age 3` leaves out most garbage."
      end

      def load(sources, alone: @alone) = read(sources) { |pid| take(selection([pid], alone: alone)) }

      # The rows are built here, because that is what reads the older snapshots. pprof needs them only for its notes.
      def report_of(sources, before)
        report = build(sources.histories, before&.histories&.map(&:newest))
        report.ended = sources.ended
        report.unfinished = sources.unfinished unless before
        report.ended_before = before.ended if before
        tune_ruby(report)
        @format == "pprof" ? report.notes : report.rows
        warn_of_labels([before, sources].compact)
        report
      end

      # Most of what is made from one or two snapshots stays live, so collecting would only take time.
      def tune_ruby(report)
        enable_jit
        GC.disable if !report.history? && report.counted.size <= 2
      end

      def take(selection) = selection.ask { |remote| remote.snapshot(gc: @gc) { |warning| say(warning) } }

      # By default it leaves out blocks of age 0, which were made after the GC and are mostly garbage.
      def watch(sources, seconds)
        @gc = @gc != false
        @sort ||= :growth
        @min_age ||= @gc ? 1 : 3
        say("with --no-gc, old garbage, such as what a cache has evicted, may pass for growth.") unless @gc
        processes = selection(sources.map { |source| pid_from(source) }).tap(&:remotes)
        say("watching for #{format("%g", seconds)} s. Ctrl-C ends it sooner.") if $stderr.tty?
        Report::Watch.new(seconds) { take(processes) }.histories { |message| say(message) }
      end

      def show(report)
        report.notes.each { |note| Terminal.say(note) if BARE_FORMATS.include?(@format) }
        output = formatter(report)
        GC.enable if @format == "text" # Only a row of text makes much garbage.
        writing { |io| output.write(io) }
        0
      end

      def build(histories, before)
        by = @by || (STACK_FORMATS.include?(@format) ? :stack : :line)
        report = Report.new(histories, before: before, by: by, sort: @sort || :memory, min_age: @min_age || 0)
        return report if @sort != :growth || report.history?

        raise Failure, "--sort growth needs a report of several snapshots of a process. " \
                       "Record with `--every`, or give a pid and `--watch 10s`."
      end

      def formatter(report)
        return Text::ReportView.new(report, limit: @limit, width: width) if @format == "text"

        require_relative "../views/formats/#{@format}"
        Formats.const_get(@format.capitalize).new(report)
      end
    end
  end
end
