# frozen_string_literal: true

require_relative "command"
require_relative "../formats/text"
require_relative "../report/sources"

module Mwrap
  module Commands
    # mwrap report SOURCE...
    class Report < Command
      USAGE = <<~TEXT
        Usage: mwrap report [OPTIONS] SOURCE...

        Shows what holds memory. A SOURCE is a snapshot, or a folder of them as `mwrap --out DIR`
        writes. The newest snapshot of each process is counted, and older ones give trends.
      TEXT
      FORMATS = %w[text json csv folded pprof html].freeze
      # These are made of stacks, and so are by stack unless told otherwise.
      STACK_FORMATS = %w[folded pprof].freeze
      # Readers of these do not see notes in them.
      BARE_FORMATS = %w[csv folded pprof].freeze
      WIDTHS = (40..1000)

      def initialize
        super
        @format = "text"
        @sort = :live
        @min_age = 0
        @limit = Formats::Text::LIMIT
      end

      private

      def name = "mwrap report"
      def usage = USAGE

      def define_flags(parser)
        choice(parser, "--by KEY", Mwrap::Report::GROUPINGS.map(&:name)) { |by| @by = by.to_sym }
        choice(parser, "--sort FIGURE", Mwrap::Report::SORTS.keys.map(&:name)) { |sort| @sort = sort.to_sym }
        choice(parser, "--format FORMAT", FORMATS) { |format| @format = format }
        parser.on("-o", "--output FILE", "Write to FILE") { |path| @output = path }
        number(parser, "--min-age N", "Count as live only blocks that have outlived N GCs") { |age| @min_age = age }
        number(parser, "-n", "--limit N", "Rows of text (default #{@limit}; 0 for all)") { |limit| @limit = limit }
      end

      def number(parser, *description)
        parser.on(*description) do |digits|
          raise OptionParser::InvalidArgument, digits unless digits.match?(/\A\d{1,18}\z/)

          yield digits.to_i
        end
      end

      def choice(parser, flag, values)
        parser.on(flag, "#{values.first} (default), #{values.drop(1).join(", ")}") do |value|
          raise Failure, "#{flag.split.first} takes #{values.join(", ")}; not #{value}." unless values.include?(value)

          yield value
        end
      end

      def run(sources)
        raise Failure, "no snapshot given. Try `#{name} DIR`, or see `#{name} --help`." if sources.empty?

        show(histories(sources), nil)
      end

      def histories(sources) = Mwrap::Report::Sources.new(sources) { |message| Terminal.say(message) }.histories

      def show(histories, before)
        raise Failure, "pprof is binary. Add `-o FILE`." if @format == "pprof" && !@output && $stdout.tty?

        report = build(histories, before)
        report.notes.each { |note| Terminal.say(note) if BARE_FORMATS.include?(@format) }
        write(formatter(report))
        0
      end

      def build(histories, before)
        by = @by || (STACK_FORMATS.include?(@format) ? :stack : :line)
        report = Mwrap::Report.new(histories, before: before, by: by, sort: @sort, min_age: @min_age)
        return report if @sort != :growth || report.history?

        raise Failure, "--sort growth needs a report of several snapshots of a process. Record with `--every`."
      end

      def formatter(report)
        return Formats::Text.new(report, limit: @limit, width: width) if @format == "text"

        require_relative "../formats/#{@format}"
        Formats.const_get(@format.capitalize).new(report)
      end

      def write(formatter)
        path = @output
        return File.open(path, "wb") { |file| formatter.write(file) } if path && path != "-"

        formatter.write($stdout.binmode)
        $stdout.flush
      rescue Errno::EPIPE
        nil # The reader, such as `head`, has all it wants.
      rescue SystemCallError => e
        raise Failure, "cannot write to #{path || "standard output"}: #{Snapshot::Sections.reason(e)}."
      end

      # A file or a pipe has no width, and there nothing is cut that need not be.
      def width
        columns = ENV["COLUMNS"].to_i
        if !columns.positive? && !@output && $stdout.tty?
          require "io/console"
          columns = $stdout.winsize.last
        end
        columns.positive? ? columns.clamp(WIDTHS) : WIDTHS.end
      end
    end
  end
end
