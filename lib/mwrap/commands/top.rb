# frozen_string_literal: true

require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "../top"

module Mwrap
  module Commands
    # mwrap top [PID]
    class Top < Command
      include Asking
      include Printing

      USAGE = <<~TEXT
        Usage: mwrap top [OPTIONS] [PID]

        Watches a running process and those below it, or else all that can be asked. Without a
        terminal it prints one frame. Growth is measured after GCs, which it asks for once you sort
        by growth or mark a baseline.
      TEXT

      private

      def name = "mwrap top"
      def usage = USAGE
      def epilogue = "\nKeys:\n#{Mwrap::Top::Keys::HELP.gsub(/^/, "  ")}"

      def define_flags(parser)
        choice(parser, "--sort FIGURE", Mwrap::Top::Rows::SORTS.keys.map(&:name)) { |sort| view.sort = sort.to_sym }
        choice(parser, "--by KEY", %w[line tag]) { |by| view.by = by.to_sym }
        time(parser, "--every TIME", "Ask this often (default 1s)") { |seconds| @every = seconds }
        parser.on("--no-gc", "Never ask for a GC. Garbage may then pass for growth") { @no_gc = true }
        define_alone_flag(parser)
        number(parser, "--frames N", "Print N frames, with no full screen (0 for no end)") { |count| @frames = count }
        number(parser, "-n", "--limit N", "Rows of a printed frame (default 20; 0 for all)") { |limit| @limit = limit }
        define_printing_flags(parser)
      end

      def view = @view ||= Mwrap::Top::View.new
      def every = @every || 1.0

      def run(words)
        raise Failure, "top takes at most one pid, but got #{words.size}. See `#{name} --help`." if words.size > 1

        pid = words.map { |word| pid_from(word) }.first
        selection([pid]).remotes if pid
        monitor = Mwrap::Top::Monitor.new(pid, alone: @alone, gc: !@no_gc)
        monitor.measure_growth if view.sort == :growth
        full_screen? ? Mwrap::Top.new(monitor, view, every).run : print_frames(monitor)
        0
      rescue Interrupt
        0
      end

      def full_screen?
        $stdin.tty? && $stdout.tty? && ENV["TERM"] != "dumb" && @format != "json" && !@output && !@frames
      end

      def print_frames(monitor)
        writing do |io|
          (1..).each do |number|
            poll(monitor)
            (io << frame(monitor, number == 1)).flush
            break if number == (@frames || 1)

            sleep(every)
          end
        end
      end

      def poll(monitor)
        monitor.poll_and_wait
        while view.sort == :growth && monitor.answering.none?(&:judged?)
          sleep(every)
          monitor.poll_and_wait
        end
      end

      def frame(monitor, first)
        frame = Mwrap::Top::Frame.new(monitor, view)
        return "#{"\n" unless first}#{frame.to_s(width: width, limit: @limit || 20)}" if @format != "json"

        require_relative "../formats/json"
        "#{Formats::Json.generate(frame.to_h)}\n"
      end
    end
  end
end
