# frozen_string_literal: true

module Mwrap
  class Symbolizer
    # Runs readelf, nm and addr2line, and reads what they print.
    class Binutils
      # The tools must not be profiled, translated, or sent to the network for debug information.
      ENVIRONMENT = { "LD_PRELOAD" => nil, "MWRAP" => nil, "DEBUGINFOD_URLS" => nil, "LC_ALL" => "C" }.freeze
      # As many as surely fit on a command line.
      ADDRESSES_A_CALL = 20_000

      attr_reader :missing

      def initialize
        @missing = []
      end

      # Empty if the object has none.
      def build_id(path) = run("readelf", "--notes", path)[/Build ID: (\h+)/, 1].to_s

      # [start, size, name] of each function that has a size.
      def functions(path, *flags)
        run("nm", "--defined-only", "--print-size", "--demangle", *flags, path).each_line.filter_map do |line|
          match = /\A(\h+) (\h+) [TtWwi] ([^@\n]+)/.match(line)
          [match[1].to_s.hex, match[2].to_s.hex, match[3].to_s] if match
        end
      end

      # { address => [file, line] }. Where code was inlined, the last line is the named function's own.
      def lines(path, addresses)
        # @type var lines: Hash[Integer, [String, Integer]]
        lines = {}
        addresses.each_slice(ADDRESSES_A_CALL) do |slice|
          output = run("addr2line", "--addresses", "--inlines", "-e", path, *slice.map { |address| address.to_s(16) })
          output.split(/^0x(?=\h+$)/).each do |answer|
            match = /^(.+):([1-9]\d*)(?: \(discriminator \d+\))?\n\z/.match(answer)
            lines[answer[/\A\h+/].to_s.hex] = [match[1].to_s, match[2].to_i] if match && match[1] != "??"
          end
        end
        lines
      end

      private

      def run(tool, *arguments)
        return "" if @missing.include?(tool)

        IO.popen(ENVIRONMENT, [tool, *arguments], "rb", in: File::NULL, err: File::NULL, &:read)
      rescue SystemCallError
        @missing << tool
        ""
      end
    end
  end
end
