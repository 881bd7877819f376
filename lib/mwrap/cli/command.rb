# frozen_string_literal: true

require_relative "../support/failure"
require_relative "../support/terminal"

module Mwrap
  module CLI
    # Parses flags, and handles --help. A subclass has USAGE and `run`, and `define_flags` if it takes flags.
    class Command
      # Returns the exit status.
      def call(arguments)
        catch(:status) { run(parse(arguments)) }
      end

      private

      # Such as "mwrap heap top", from the first line of USAGE.
      def name = usage[/\AUsage: (mwrap(?: [a-z]+)*)/, 1].to_s
      def usage = self.class.const_get(:USAGE)

      def parse(arguments)
        # OptionParser raises on invalid UTF-8, which a file name may contain.
        arguments = arguments.map { |word| word.valid_encoding? ? word : word.b }
        return arguments if arguments.none? { |word| word.start_with?("-") }

        with_parser { |parser| parser.permute(arguments) }
      end

      # Stops at the command to run, whose flags are its own. If no flag comes first, optparse is not even loaded.
      def parse_up_to_command(arguments)
        return arguments unless arguments.first&.start_with?("-")

        with_parser { |parser| parser.order(arguments.map(&:b)) }
      end

      def with_parser
        require "optparse"
        parser = OptionParser.new("#{usage}\nOptions:", 22, "  ")
        parser.base.long.clear
        define_flags(parser)
        parser.on("-h", "--help", "Show this help") { finish(parser.help + epilogue) }
        yield parser
      rescue OptionParser::ParseError => e
        raise Failure, "#{e.reason}: #{e.args.join(" ")}. See `#{name} --help`."
      end

      def number(parser, *description)
        parser.on(*description) do |digits|
          raise OptionParser::InvalidArgument, digits unless digits.match?(/\A\d{1,18}\z/)

          yield digits.to_i
        end
      end

      def choice(parser, flag, values, default = values.first)
        parser.on(flag, "#{values.join(", ")} (default: #{default})") do |value|
          raise Failure, "#{flag.split.first} takes #{values.join(", ")}; not #{value}." unless values.include?(value)

          yield value
        end
      end

      def define_flags(_parser) = nil
      def epilogue = ""

      def finish(text)
        $stdout.puts(text)
        throw :status, 0
      end
    end
  end
end
