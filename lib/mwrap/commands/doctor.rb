# frozen_string_literal: true

require "json"
require_relative "command"
require_relative "../diagnosis"

module Mwrap
  module Commands
    # mwrap doctor
    class Doctor < Command
      USAGE = <<~TEXT
        Usage: mwrap doctor [OPTIONS]

        Runs the `ruby` on PATH under mwrap, in this environment, and checks that known
        allocations are charged to the right lines. Exits with 2 if they are not.
      TEXT

      private

      def name = "mwrap doctor"
      def usage = USAGE

      def define_flags(parser)
        parser.on("--ruby PATH", "Check this Ruby instead") { |path| @ruby = path }
        parser.on("--format FORMAT", %w[text json], "text (default) or json") { |format| @format = format }
      end

      def run(arguments)
        raise Failure, "doctor takes no arguments, but got #{arguments.first}. See `#{name} --help`." if arguments.any?

        diagnosis = Diagnosis.new(@ruby)
        @format == "json" ? print_json(diagnosis) : print_text(diagnosis)
        diagnosis.works? ? 0 : 2
      end

      def print_json(diagnosis)
        checks = diagnosis.checks.map { |check| check.to_h.merge(detail: Terminal.escape(check.detail)) }
        $stdout.puts(JSON.pretty_generate({ works: diagnosis.works?, checks: checks }))
      end

      def print_text(diagnosis)
        diagnosis.checks.each do |check|
          $stdout.puts("#{check.result.to_s.ljust(8)}#{check.name.ljust(12)}#{Terminal.escape(check.detail)}")
        end
        $stdout.puts("", diagnosis.works? ? "Tracking works." : "Tracking does not work as it should.")
      end
    end
  end
end
