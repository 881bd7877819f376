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
    def resolve(path, build_id, positions, facts) = object_for(path, build_id, facts)&.resolve(positions) || {}

    # The name of the function or variable at a position, or nil.
    def symbol(path, build_id, position, facts) = object_for(path, build_id, facts)&.symbol_at(position)

    # { a C++ type's mangled name => its name }
    def type_names(mangled) = mangled.zip(@binutils.demangle(mangled)).to_h { |old, new| [old, new || old] }

    def problems
      tools = @binutils.missing.join(" and ")
      return ["Native frames lack names or lines: #{tools} cannot be run. Install binutils."] unless tools.empty?
      return [] if @unusable.empty?

      ["Missing or changed since the snapshot, so shown as offsets: #{@unusable.uniq.join(", ")}."]
    end

    private

    def object_for(path, build_id, facts)
      path = locate(path, facts) or return
      @objects.fetch([path, build_id]) { @objects[[path, build_id]] = open_object(path, build_id, facts) }
    end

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

    # The functions and variables of one library or program.
    class ObjectFile
      DEBUG_FOLDER = "/usr/lib/debug/.build-id"

      def initialize(path, build_id, binutils)
        @path = path
        @binutils = binutils
        @known = {}
        debug = "#{DEBUG_FOLDER}/#{build_id[0, 2]}/#{build_id[2..]}.debug"
        all = binutils.symbols(path, "--dynamic") + binutils.symbols(File.file?(debug) ? debug : path)
        # Of a symbol's aliases, the shortest is usually the best known.
        @symbols = all.sort_by { |start, _, name| [start, name.size] }.uniq(&:first)
      end

      # A position is a return address, which may be the next function's first byte, so the byte before is used.
      def resolve(positions)
        named = positions.uniq.select { |position| !@known.key?(position) && symbol_at(position - 1) }
        lines = @binutils.lines(@path, named.map(&:pred))
        named.each do |position|
          file, line = lines[position - 1]
          @known[position] = [symbol_at(position - 1).to_s, file && text(file), line]
        end
        @known
      end

      # Checks the symbol's size too: in a stripped library, the nearest symbol may be another function's.
      def symbol_at(address)
        following = @symbols.bsearch_index { |symbol| symbol.first > address } || @symbols.size
        return if following.zero?

        start, size, name = @symbols[following - 1]
        text(name) if address < start + size
      end

      private

      def text(bytes) = Terminal.utf8(bytes)
    end

    # Runs readelf, nm, addr2line and c++filt, and reads what they print.
    class Binutils
      # The tools must not be profiled, translated, or sent to the network for debug information.
      ENVIRONMENT = { "LD_PRELOAD" => nil, "MWRAP" => nil, "DEBUGINFOD_URLS" => nil, "LC_ALL" => "C" }.freeze
      # Without a target, nm first loads every linker plugin, which can take ten times as long as its work.
      TARGET = [1].pack("S") == [1].pack("S<") ? "--target=elf64-little" : "--target=elf64-big"
      # Few enough to fit on one command line.
      ADDRESSES_A_CALL = 20_000
      TYPES_A_CALL = 200

      attr_reader :missing

      def initialize
        @missing = []
      end

      # Empty if the file has no build id.
      def build_id(path) = run("readelf", "--notes", path)[/Build ID: (\h+)/, 1].to_s

      # [start, size, name] of each function or variable that has a size.
      def symbols(path, *flags)
        output = run("nm", TARGET, "--defined-only", "--print-size", "--demangle", *flags, path)
        output.each_line.filter_map do |line|
          match = /\A(\h+) (\h+) [TtWwiBbDdRrVvu] ([^@\n]+)/.match(line)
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

      def demangle(types)
        types.each_slice(TYPES_A_CALL).flat_map { |slice| run("c++filt", "--types", *slice).lines(chomp: true) }
      end

      private

      # IO.popen would set the host's `$?`, run its SIGCHLD trap, and give its `Process.wait` a stranger.
      def run(tool, *arguments)
        return "" if @missing.include?(tool)

        variables = ENV.to_h.merge(ENVIRONMENT).compact.map { |name, value| "#{name.b}=#{value.b}" }
        output = Native.run_tool(list([tool, *arguments]), list(variables))
        @missing << tool unless output
        output || ""
      end

      def list(strings) = strings.pack("Z*" * strings.size)
    end
  end
end
