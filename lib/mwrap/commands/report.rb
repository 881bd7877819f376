# frozen_string_literal: true

require_relative "command"
require_relative "printing"
require_relative "../formats/text"
require_relative "../report/sources"

module Mwrap
  module Commands
    # mwrap report SOURCE...
    class Report < Command
      include Printing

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
        define_printing_flags(parser, FORMATS)
        number(parser, "--min-age N", "Count as live only blocks that have outlived N GCs") { |age| @min_age = age }
        number(parser, "-n", "--limit N", "Rows of text (default #{@limit}; 0 for all)") { |limit| @limit = limit }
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
        formatter(report).then { |formatter| writing { |io| formatter.write(io) } }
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
    end
  end
end
