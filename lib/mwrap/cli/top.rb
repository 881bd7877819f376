# frozen_string_literal: true

require_relative "../views/top/top"
require_relative "asking"
require_relative "command"
require_relative "printing"

module Mwrap
  module CLI
    class TopCommand < Command
      include Asking
      include Printing

      USAGE = <<~TEXT
        Usage: mwrap top [OPTIONS] [PID]

        Watches a running process and those below it, or else all that can be asked. Without a
        terminal it prints one frame. Growth is measured after GCs, which it asks for once you sort
        by growth or mark a baseline.
      TEXT

      private

      def epilogue = "\nKeys:\n#{Top::Keys::HELP.gsub(/^/, "  ")}"

      def define_flags(parser)
        choice(parser, "--sort FIGURE", Top::Rows::SORTS.keys.map(&:name)) { |sort| state.sort = sort.to_sym }
        choice(parser, "--by KEY", %w[line tag]) { |by| state.by = by.to_sym }
        time(parser, "--every TIME", "Ask this often (default 1s)") { |seconds| @every = seconds }
        parser.on("--no-gc", "Never ask for a GC. Garbage may then pass for growth") { @no_gc = true }
        define_alone_flag(parser)
        number(parser, "--frames N", "Print N frames, with no full screen (0 for no end)") { |count| @frames = count }
        number(parser, "-n", "--limit N", "Rows of a printed frame (default 20; 0 for all)") { |limit| @limit = limit }
        define_printing_flags(parser)
      end

      def state = @state ||= Top::State.new
      def every = @every || 1.0

      def run(words)
        raise Failure, "top takes at most one pid, but got #{words.size}. See `#{name} --help`." if words.size > 1

        pid = words.map { |word| pid_from(word) }.first
        selection([pid]).remotes if pid
        monitor = Top::Monitor.new(pid, alone: @alone, gc: !@no_gc)
        monitor.measure_growth if state.sort == :growth
        full_screen? ? show(monitor) : print_frames(monitor)
        0
      end

      def show(monitor)
        Top.new(monitor, state, every).run
      rescue Interrupt
        nil # On the full screen, Ctrl-C is one of the keys that quit.
      end

      def full_screen?
        $stdin.tty? && $stdout.tty? && ENV["TERM"] != "dumb" && @format != "json" && !@output && !@frames
      end

      def print_frames(monitor)
        path = output_path
        return log_frames(monitor, path) if path && !AtomicFile.stream?(path)

        writing { |io| each_frame(monitor) { |text| (io << text).flush } }
      end

      # The first frame replaces the file. The others are added as they come, each whole or not at all.
      def log_frames(monitor, path)
        each_frame(monitor) { |text, first| first ? writing { |io| io << text } : append(path, text) }
      rescue SystemCallError => e
        raise Failure, "cannot write to #{path}: #{Terminal.reason(e)}."
      end

      def append(path, text)
        size = File.size?(path).to_i
        begin
          File.binwrite(path, text, mode: "ab")
        rescue SystemCallError
          File.truncate(path, size)
          raise
        end
      end

      def each_frame(monitor)
        (1..).each do |number|
          poll(monitor)
          yield frame(monitor, number == 1), number == 1
          break if number == (@frames || 1)

          sleep(every)
        end
      end

      def poll(monitor)
        monitor.poll_and_wait
        while state.sort == :growth && monitor.answering.none?(&:judged?)
          sleep(every)
          monitor.poll_and_wait
        end
      end

      def frame(monitor, first)
        display = Top::Display.new(monitor, state)
        return json(display) if @format == "json"

        (first ? "" : "\n") + display.to_s(width: width, limit: @limit || Text::LIMIT)
      end
    end
  end
end
