# frozen_string_literal: true

require_relative "../support/failure"
require_relative "../support/library"
require_relative "../support/terminal"
require_relative "options"

module Mwrap
  # Starts a command with mwrap.so preloaded.
  class Launcher
    NOT_FOUND = 127
    NOT_EXECUTABLE = 126

    # The path of this copy's mwrap.rb, for another Ruby to require.
    def self.entry = File.expand_path("../../mwrap.rb", File.dirname(__FILE__))

    # The loader splits LD_PRELOAD at spaces and colons.
    def self.preloads
      ENV.fetch("LD_PRELOAD", "").b.split(/[ :]+/).reject(&:empty?)
    end

    # `options` override MWRAP, because they are appended to it and a later entry replaces an earlier one.
    def initialize(options = {})
      @options = options
      @entries = ENV.fetch("MWRAP", "").b.split(",") + options.map { |key, value| Options.entry(key, value) }
    end

    # Replaces this process with the command, which keeps its pid, signals, descriptors and exit status.
    def exec(command)
      program = command.fetch(0)
      Kernel.exec(prepare(program), [program, program], *command.drop(1))
    rescue Errno::ENOENT
      raise Failure.new("#{program}: command not found", status: NOT_FOUND)
    rescue SystemCallError => e
      raise Failure.new("cannot run #{program}: #{Terminal.reason(e)}", status: NOT_EXECUTABLE)
    end

    # Runs the command as a child, and returns its status. TERM and HUP are forwarded to it.
    def run(command, output: $stdout) = waiting_for(start(command, output: output))

    # Starts the command as a child, and returns its pid. The block runs in the child first.
    def start(command, output:)
      fork do
        yield if block_given?
        $stdout.reopen(output)
        exec(command)
      rescue Failure => e
        Terminal.say(e.message)
        exit!(e.status)
      end
    end

    # The variables to set for the command.
    def environment
      variables = preload_variables.merge("MWRAP_LAUNCH" => [Process.pid, *dump_file].join(" "))
      @entries.empty? && !ENV.key?("MWRAP") ? variables : variables.merge("MWRAP" => @entries.join(","))
    end

    private

    def parsed = Native.parse_options(@entries.join(","))

    # Returns the environment. Bad entries are dropped here, so that each of the command's processes does not warn.
    def prepare(program)
      if (problem = Platform::PROBLEM)
        Terminal.say(problem)
        return {}
      end
      @entries = Options.sound(@entries)
      prepare_folder
      prepare_trace_folder
      obstacle = Executable.find(program)&.obstacle
      Terminal.say("tracking is off: #{obstacle}") if obstacle
      environment
    end

    # INT is not forwarded, because the terminal sends it to the child too.
    def waiting_for(pid)
      %w[INT TERM HUP].each { |name| Signal.trap(name) { Process.kill(name, pid) unless name == "INT" } }
      Process.wait2(pid).fetch(1).tap { %w[INT TERM HUP].each { |name| Signal.trap(name, "DEFAULT") } }
    end

    def prepare_folder
      pattern = parsed[:out]
      Options.check_without_out(@options.keys) unless pattern
      make_writable(pattern, "snapshots") if pattern && @options.key?("out")
    end

    def prepare_trace_folder
      raise Failure, "--trace-limit needs --trace DIR as well." if @options.key?("trace_limit") && !parsed[:trace]

      make_writable(@options.fetch("trace"), "traces") if @options.key?("trace")
    end

    def make_writable(pattern, contents)
      shared = pattern.b.split("/").take_while { |part| !part.gsub("%%", "").include?("%p") }
      folder = "#{shared.join("/").gsub("%%", "%")}/"
      require "fileutils"
      FileUtils.mkdir_p(folder)
      raise Errno::EACCES unless File.writable?(folder)
    rescue SystemCallError => e
      raise Failure, "cannot write #{contents} to #{folder}: #{Terminal.reason(e)}"
    end

    def preload_variables
      library = Library.path.b
      others = self.class.preloads.reject { |path| File.basename(path) == "mwrap.so" }
      if library.include?(":")
        raise Failure,
              "cannot preload #{library}: its path has a colon. Install the gem elsewhere."
      end
      return { "LD_PRELOAD" => [library, *others].join(":") } unless library.include?(" ")

      search_path = [File.dirname(library), *ENV.fetch("LD_LIBRARY_PATH", "").b.split(":", -1)]
      { "LD_PRELOAD" => ["mwrap.so", *others].join(":"), "LD_LIBRARY_PATH" => search_path.join(":") }
    end

    # The identity of the dump_fd file, so that children can tell it from another file with the same descriptor.
    def dump_file
      descriptor = parsed[:dump_fd]
      descriptor ? [descriptor, *identity(descriptor)] : []
    end

    def identity(descriptor)
      stat = IO.for_fd(descriptor, autoclose: false).stat
      [stat.dev, stat.ino]
    rescue SystemCallError, ArgumentError
      [0, 0]
    end
  end

  # A program on disk, and whether the loader will honour LD_PRELOAD for it.
  class Executable
    ELF_MAGIC = "\x7FELF".b.freeze
    ELF_64_BIT = 2
    INTERPRETER_SEGMENT = 3

    def self.find(program)
      # Ruby's exec expands a tilde in PATH.
      folders = ENV.fetch("PATH", "").b.split(":").map { _1.sub(%r{\A~(?=/|\z)}) { ENV.fetch("HOME", "").b } }
      paths = program.include?("/") ? [program] : folders.map { |folder| File.join(folder, program.b) }
      path = paths.find { |candidate| File.file?(candidate) && File.executable?(candidate) }
      path && new(path)
    end

    def initialize(path)
      @path = path
    end

    # Why mwrap.so will not be loaded, or nil.
    def obstacle
      File.open(@path, "rb") do |file|
        header = file.read(64).to_s
        elf_obstacle(file, header) if header.bytesize == 64 && header.start_with?(ELF_MAGIC)
      end
    rescue SystemCallError, EOFError, RangeError
      nil
    end

    private

    def elf_obstacle(file, header)
      if header.getbyte(4) != ELF_64_BIT
        "#{@path} is a 32-bit program. Use a 64-bit build."
      elsif changes_identity?(file.stat)
        "#{@path} is setuid or setgid, so the loader ignores LD_PRELOAD. Run mwrap as the user that it becomes."
      elsif !dynamic?(file, header)
        "#{@path} is statically linked, so nothing can be preloaded into it. Use a dynamically linked build."
      end
    end

    def changes_identity?(stat)
      (stat.setuid? && stat.uid != Process.uid) || (stat.setgid? && stat.gid != Process.gid)
    end

    def dynamic?(file, header)
      offset, size, count = header.unpack("@32Q@54SS").map { |field| Integer(field.to_s) }
      count.to_i.times.any? { |n| file.pread(4, offset.to_i + (n * size.to_i)).unpack1("L") == INTERPRETER_SEGMENT }
    end
  end
end
