# frozen_string_literal: true

require_relative "../support/atomic_file"
require_relative "../support/failure"
require_relative "../support/units"

module Mwrap
  # Unpacks a compressed core, such as systemd-coredump's, into a temporary file with holes and no name.
  class PackedCore
    ELF = "\x7FELF".b
    TOOLS = { "\x28\xB5\x2F\xFD".b => "zstd", "\xFD7zXZ\0".b => "xz", "\x04\x22\x4D\x18".b => "lz4",
              "\x1F\x8B".b => "gzip", "BZh".b => "bzip2" }.freeze
    ZEROS = ("\0".b * 65_536)

    def self.tool_for(start) = TOOLS.find { |magic, _| start.start_with?(magic) }&.last

    def initialize(file, name, progress)
      @file = file
      @name = name
      @progress = progress
      @tool = PackedCore.tool_for(File.binread(file.path, 6).to_s)
    end

    # A core that is not compressed is returned as it is.
    def unpacked
      @tool&.then { |tool| unpack(tool) } || @file
    rescue Errno::ENOENT
      raise Failure, "#{@name} is compressed with #{@tool}, which is not installed. Install it, or unpack the core."
    rescue Errno::ENOSPC, Errno::EDQUOT, Errno::EFBIG
      raise Failure,
            "there is no room in #{AtomicFile.scratch_folder} to unpack #{@name}. Set TMPDIR to a larger folder."
    end

    private

    def unpack(tool)
      require "tempfile"
      copy = scratch_file
      errors = scratch_file
      IO.popen({ "LC_ALL" => "C" }, [tool, "-dc"], "rb", in: @file, err: errors) { |output| write(output, copy) }
      check(errors.tap(&:rewind).read.b.strip) unless Process.last_status&.success?
      copy.pos.zero? ? not_a_core : copy
    end

    def scratch_file = Tempfile.create("mwrap", AtomicFile.scratch_folder).binmode.tap { File.unlink(_1.path) }
    def not_a_core = raise(Failure, "#{@name}: it is compressed with #{@tool}, and holds no core. Unpack it first.")

    def write(output, copy)
      piece = "".b
      while output.read(ZEROS.size, piece)
        not_a_core if copy.pos.zero? && !piece.start_with?(ELF)
        piece == ZEROS ? copy.seek(ZEROS.size, IO::SEEK_CUR) : copy.write(piece)
        @progress.show { "Unpacking #{File.basename(@name)[0, 40]}: #{Units.bytes(copy.pos)}" }
      end
      copy.truncate(copy.pos)
    end

    # What comes of a file that ends too soon is right as far as it goes. After any other fault it may be wrong.
    def check(complaint)
      return if complaint.match?(/premature end|unexpected end|unfinished stream|ends unexpectedly/i)

      raise Failure, "#{@name} cannot be unpacked: #{Terminal.utf8(complaint.lines.last.to_s)}"
    end
  end
end
