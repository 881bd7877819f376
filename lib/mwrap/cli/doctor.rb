# frozen_string_literal: true

require "json"
require_relative "../processes/self_test"
require_relative "command"

module Mwrap
  module CLI
    class DoctorCommand < Command
      USAGE = <<~TEXT
        Usage: mwrap doctor [OPTIONS]

        Runs the `ruby` on PATH under mwrap, in this environment, and checks that known
        allocations are charged to the right lines. Exits with 2 if they are not.
      TEXT

      private

      def define_flags(parser)
        parser.on("--ruby PATH", "Check this Ruby instead") { |path| @ruby = path }
        parser.on("--format FORMAT", %w[text json], "text (default) or json") { |format| @format = format }
      end

      def run(arguments)
        raise Failure, "doctor takes no arguments, but got #{arguments.first}. See `#{name} --help`." if arguments.any?

        Thread.report_on_exception = false # A signal closes the pipes under Open3's threads.
        self_test = SelfTest.new(@ruby)
        @format == "json" ? print_json(self_test) : print_text(self_test)
        self_test.works? ? 0 : 2
      end

      def print_json(self_test)
        checks = self_test.items.map do |item|
          { name: item.name, result: item.result, detail: Terminal.escape(item.detail) }
        end
        $stdout.puts(JSON.pretty_generate({ works: self_test.works?, checks: checks }))
      end

      def print_text(self_test)
        self_test.items.each do |item|
          $stdout.puts("#{item.result.to_s.ljust(8)}#{item.name.ljust(12)}#{Terminal.escape(item.detail)}")
        end
        $stdout.puts("", self_test.works? ? "Tracking works." : "Tracking does not work as it should.")
      end
    end
  end
end
