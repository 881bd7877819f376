# frozen_string_literal: true

require_relative "executable"

module Mwrap
  # Starts a command with mwrap.so preloaded.
  class Launcher
    NOT_FOUND = 127
    NOT_EXECUTABLE = 126

    def self.library
      $LOADED_FEATURES.reverse_each.find { |path| path.end_with?("/mwrap/mwrap.so") } or
        raise Failure, "cannot find mwrap.so. Reinstall the gem."
    end

    # The loader splits LD_PRELOAD at spaces and colons.
    def self.preloads
      ENV.fetch("LD_PRELOAD", "").b.split(/[ :]+/).reject(&:empty?)
    end

    def self.problem_with(entry)
      Native.parse_options(entry)[:problems].values.first
    end

    # Options win over MWRAP, because a later entry replaces an earlier one.
    def initialize(options = {})
      @options = options
      @entries = ENV.fetch("MWRAP", "").b.split(",") + options.map { |key, value| "#{key}:#{value}".b }
    end

    # The command takes this process's place: same pid, signals, descriptors and exit status.
    def exec(command)
      program = command.fetch(0)
      drop_bad_entries
      prepare_folder
      prepare_trace_folder
      obstacle = Executable.find(program)&.obstacle
      Terminal.say("tracking is off: #{obstacle}") if obstacle
      Kernel.exec(environment, [program, program], *command.drop(1), close_others: false)
    rescue Errno::ENOENT
      raise Failure.new("#{program}: command not found", status: NOT_FOUND)
    rescue SystemCallError => e
      raise Failure.new("cannot run #{program}: #{Terminal.reason(e)}", status: NOT_EXECUTABLE)
    end

    # Runs the command as a child, and returns its status. Signals to end are for it to take.
    def run(command, output: $stdout)
      pid = fork do
        $stdout.reopen(output)
        exec(command)
      rescue Failure => e
        Terminal.say(e.message)
        exit!(e.status)
      end
      waiting_for(pid)
    end

    # The variables to set for the command.
    def environment
      variables = preload_variables.merge("MWRAP_LAUNCH" => [Process.pid, *dump_file].join(" "))
      @entries.empty? && !ENV.key?("MWRAP") ? variables : variables.merge("MWRAP" => @entries.join(","))
    end

    private

    # The terminal sends its interrupt to the child as well.
    def waiting_for(pid)
      %w[INT TERM HUP].each { |name| Signal.trap(name) { Process.kill(name, pid) unless name == "INT" } }
      Process.wait2(pid).fetch(1).tap { %w[INT TERM HUP].each { |name| Signal.trap(name, "DEFAULT") } }
    end

    # Said here, once, and not again by each process that the command starts.
    def drop_bad_entries
      @entries.reject! do |entry|
        problem = self.class.problem_with(entry)
        Terminal.say("ignoring \"#{entry.strip}\" in MWRAP: it #{problem}") if problem
        problem
      end
    end

    def prepare_folder
      pattern = Native.parse_options(@entries.join(","))[:out]
      needy = (@options.keys & %w[every keep]).first
      raise Failure, "--#{needy} needs --out DIR as well." if needy && !pattern

      make_writable(pattern, "snapshots") if pattern && @options.key?("out")
    end

    def prepare_trace_folder
      is_tracing = @entries.any? { |entry| entry.match?(/\A\s*trace\s*:/) }
      raise Failure, "--trace-limit needs --trace DIR as well." if @options.key?("trace_limit") && !is_tracing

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
      library = self.class.library.b
      others = self.class.preloads.reject { |path| File.basename(path) == "mwrap.so" }
      if library.include?(":")
        raise Failure,
              "cannot preload #{library}: its path has a colon. Install the gem elsewhere."
      end
      return { "LD_PRELOAD" => [library, *others].join(":") } unless library.include?(" ")

      search_path = [File.dirname(library), *ENV.fetch("LD_LIBRARY_PATH", "").b.split(":", -1)]
      { "LD_PRELOAD" => ["mwrap.so", *others].join(":"), "LD_LIBRARY_PATH" => search_path.join(":") }
    end

    # Lets the command's children tell this file from one that merely got the same number.
    def dump_file
      descriptor = Native.parse_options(@entries.join(","))[:dump_fd]
      descriptor ? [descriptor, *identity(descriptor)] : []
    end

    def identity(descriptor)
      stat = IO.for_fd(descriptor, autoclose: false).stat
      [stat.dev, stat.ino]
    rescue SystemCallError, ArgumentError
      [0, 0]
    end
  end
end
