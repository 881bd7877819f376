# frozen_string_literal: true

require_relative "../support/terminal"

module Mwrap
  # Names native frames from the libraries on this machine. If a library has changed, its frames get no name.
  class Symbolizer
    def initialize
      @binutils = Binutils.new
      @objects = {}
      @unusable = []
    end

    # { position => [function, source file, line] }, for those positions that have a name.
    def resolve(path, build_id, positions, facts)
      path = locate(path, facts)
      return {} unless path

      object = @objects.fetch([path, build_id]) { @objects[[path, build_id]] = open_object(path, build_id, facts) }
      object ? object.resolve(positions) : {}
    end

    def problems
      tools = @binutils.missing.join(" and ")
      return ["Native frames lack names or lines: #{tools} cannot be run. Install binutils."] unless tools.empty?
      return [] if @unusable.empty?

      ["Missing or changed since the snapshot, so shown as offsets: #{@unusable.uniq.join(", ")}."]
    end

    private

    # Returns an absolute path, so that no tool can mistake it for a flag.
    def locate(path, facts)
      path = facts.bytes("executable") if path == facts.bytes("program")
      return if path.empty? || path.start_with?("linux-vdso")

      path = "#{facts.bytes("folder")}/#{path}" unless path.start_with?("/")
      path if path.start_with?("/") && !path.include?("\0")
    end

    def open_object(path, build_id, facts)
      return ObjectFile.new(path, build_id, @binutils) if same?(path, build_id, facts)

      @unusable << Terminal.utf8(File.basename(path))
      nil
    end

    # Whether the file is the one that the process loaded. Without a build id, only its date can tell.
    def same?(path, build_id, facts)
      return false unless File.file?(path) && File.readable?(path) && @binutils.build_id(path) == build_id

      !build_id.empty? || File.mtime(path).to_f * 1000 <= facts.number("time")
    end

    # The functions of one library or program.
    class ObjectFile
      DEBUG_FOLDER = "/usr/lib/debug/.build-id"

      def initialize(path, build_id, binutils)
        @path = path
        @binutils = binutils
        @known = {}
        debug = "#{DEBUG_FOLDER}/#{build_id[0, 2]}/#{build_id[2..]}.debug"
        all = binutils.functions(path, "--dynamic") + binutils.functions(File.file?(debug) ? debug : path)
        # Of a function's aliases, the shortest is usually the best known.
        @functions = all.sort_by { |start, _, name| [start, name.size] }.uniq(&:first)
      end

      # A position is a return address, which may be the next function's first byte, so the byte before is used.
      def resolve(positions)
        named = positions.uniq.select { |position| !@known.key?(position) && function_at(position - 1) }
        lines = @binutils.lines(@path, named.map(&:pred))
        named.each do |position|
          file, line = lines[position - 1]
          @known[position] = [text(function_at(position - 1).to_s), file && text(file), line]
        end
        @known
      end

      private

      def text(bytes) = Terminal.utf8(bytes)

      # Checks the symbol's size too: in a stripped library, the nearest symbol may be another function's.
      def function_at(address)
        following = @functions.bsearch_index { |function| function.first > address } || @functions.size
        return if following.zero?

        start, size, name = @functions[following - 1]
        name if address < start + size
      end
    end

    # Runs readelf, nm and addr2line, and reads what they print.
    class Binutils
      # The tools must not be profiled, translated, or sent to the network for debug information.
      ENVIRONMENT = { "LD_PRELOAD" => nil, "MWRAP" => nil, "DEBUGINFOD_URLS" => nil, "LC_ALL" => "C" }.freeze
      # Few enough to fit on one command line.
      ADDRESSES_A_CALL = 20_000

      attr_reader :missing

      def initialize
        @missing = []
      end

      # Empty if the file has no build id.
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
        lines = {} #: Hash[Integer, [String, Integer]]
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
