# frozen_string_literal: true

require_relative "../snapshot/snapshot"
require_relative "../support/failure"
require_relative "../support/progress"
require_relative "native_program"
require_relative "packed_core"

module Mwrap
  # A core file, asked as a process would be. ext/mwrap_core does the reading, in a process of its own.
  class CoreFile
    ALONE = { "LD_PRELOAD" => nil, "MWRAP" => nil }.freeze

    # Only a regular file is looked into, because a pipe would lose what was read.
    def self.core?(path)
      File.file?(path) && File.binread(path, 6).to_s.then { _1.start_with?(PackedCore::ELF) || PackedCore.tool_for(_1) }
    rescue SystemCallError
      false
    end

    # Whether the file is ELF of another type.
    def self.program?(path) = File.binread(path, 18).to_s.then { _1.start_with?(PackedCore::ELF) && _1.getbyte(16) != 4 }

    def initialize(path, progress = Progress.new(nil))
      @path = path
      @progress = progress
      @name = Terminal.utf8(path)
    end

    # With `any`, a core with no ledger gives a snapshot of glibc's heap, which has no lines.
    def snapshot(any: false) = Snapshot.new(ask(any ? "memory" : "ledger").freeze)

    # The bytes of a Leaks::Scan.
    def scan(peek: false) = ask(peek ? "peek" : "scan")

    private

    def file
      @file ||= begin
        given = File.new(@path, "rb")
        @microseconds = [(given.mtime.to_r * 1_000_000).to_i, 0].max
        PackedCore.new(given, @name, @progress).unpacked
      end
    rescue SystemCallError => e
      raise Failure, "#{@name}: cannot be read: #{Terminal.reason(e)}."
    end

    def ask(question)
      program = NativeProgram.new("mwrap_core")
      command = [*program.command, question, file.size.to_s, @microseconds.to_s]
      result = IO.popen(ALONE, command, "rb", in: file) { |output| read(output) }
      status = Process.last_status
      return result if result && status&.success?

      raise Failure, "#{@name}: the reader ended early (#{status.to_s.sub(/\Apid \d+ /, "")}). If it was killed, it " \
                     "may have lacked memory; if not, please report it."
    rescue SystemCallError => e
      raise Failure, "cannot run #{program&.path}: #{Terminal.reason(e)}. Reinstall the gem."
    end

    # ext/mwrap_core/file/output.h describes the lines.
    def read(output)
      output.each_line(chomp: true) do |line|
        word, _, rest = line.partition(" ")
        return output.read if word == "result"
        raise Failure, "#{@name}: #{Terminal.utf8(rest)}." if word == "error"

        @progress.show { "#{File.basename(@name)[0, 40]}: #{rest}" }
      end
      nil
    rescue SignalException
      Process.kill(:KILL, output.pid) # Closing the pipe would wait for it.
      raise
    end
  end
end
