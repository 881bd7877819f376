# frozen_string_literal: true

module Mwrap
  module Commands
    # What the commands that print share: --format, -o, the terminal's width, and failures to write.
    module Printing
      WIDTHS = (40..1000)

      private

      def define_printing_flags(parser, formats = %w[text json])
        choice(parser, "--format FORMAT", formats) { |format| @format = format }
        parser.on("-o", "--output FILE", "Write to FILE") { |path| @output = path }
      end

      # For a result that has `to_h` and `to_s(width:)`.
      def print_result(result)
        require_relative "../formats/json" if @format == "json"
        text = @format == "json" ? "#{Formats::Json.generate(result.to_h)}\n" : result.to_s(width: width)
        writing { |io| io << text }
      end

      def writing(&)
        path = @output
        return File.open(path, "wb", &) if path && path != "-"

        yield $stdout.binmode
        $stdout.flush
      rescue Errno::EPIPE
        nil # The reader, such as `head`, has all it wants.
      rescue SystemCallError => e
        raise Failure, "cannot write to #{path || "standard output"}: #{Terminal.reason(e)}."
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
