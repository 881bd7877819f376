# frozen_string_literal: true

require_relative "../support/atomic_file"

module Mwrap
  module CLI
    # Output for commands: --format, -o, the terminal's width, and write errors.
    module Printing
      WIDTHS = (40..1000)

      private

      def define_printing_flags(parser, formats = %w[text json])
        choice(parser, "--format FORMAT", formats) { |format| @format = format }
        parser.on("-o", "--output FILE", "Write to FILE") { |path| @output = path }
      end

      # Prints `result.to_h` as JSON, or else the text view that the block returns.
      def print_result(result)
        text = @format == "json" ? json(result) : yield.to_s
        writing { |io| io << text }
      end

      def json(result)
        require_relative "../views/formats/json"
        "#{Formats::Json.generate(result.to_h)}\n"
      end

      def output_path = (@output unless @output == "-")

      def writing
        path = output_path
        return AtomicFile.write(path) { |file| yield(file.tap { file.sync = false }) } if path

        yield $stdout.binmode
        $stdout.flush
      rescue Errno::EPIPE
        nil # The reader, such as `head`, has all it wants.
      rescue SystemCallError => e
        raise Failure, "cannot write to #{path || "standard output"}: #{Terminal.reason(e)}."
      end

      # A file or a pipe gets the largest width, so that as little as possible is cut.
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
