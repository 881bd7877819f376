# frozen_string_literal: true

require "io/console"

module Mwrap
  class Top
    # The terminal, taken over and always given back.
    class Screen
      # The other screen, no cursor, and no wrapping, in case a character is wider than was thought.
      ENTER = "\e[?1049h\e[?25l\e[?7l"
      LEAVE = "\e[0m\e[?7h\e[?25h\e[?1049l"
      SIGNALS = { "WINCH" => "w", "TSTP" => "z", "CONT" => "c" }.freeze

      def initialize
        @events, @notifier = IO.pipe
        @mode = $stdin.console_mode
      end

      # Ruby turns the signals that end a process into exceptions, so they pass through here too.
      def open(&)
        handlers = SIGNALS.to_h { |signal, event| [signal, Signal.trap(signal) { wake(event) }] }
        show(handlers, &)
      end

      def wake(event = "w") = @notifier.write_nonblock(event, exception: false)

      def size
        height, width = $stdout.winsize
        [height.positive? ? height : 24, width.positive? ? width : 80]
      end

      def draw(lines, cursor)
        height, width = size
        rows = lines.first(height).each_with_index.map do |line, index|
          text = Formats::Labels.take(Terminal.escape(line), width)
          text = "\e[7m#{text}#{" " * (width - Formats::Labels.width(text))}\e[0m" if index == cursor
          "\e[#{index + 1}H\e[2K#{text}"
        end
        emit(rows.join)
      end

      # Waits for keys, for news, or for so many seconds.
      def keys(seconds)
        ready = IO.select([$stdin, @events], nil, nil, [seconds.to_f, 0.0].max).to_a.flatten
        handle(@events.readpartial(4096)) if ready.include?(@events)
        ready.include?($stdin) ? $stdin.readpartial(4096).b.scan(Keys::PATTERN).flatten : []
      end

      private

      def show(handlers)
        enter
        yield
      rescue EOFError, Errno::EIO
        nil # The terminal has gone.
      ensure
        leave
        handlers.each { |signal, handler| Signal.trap(signal, handler) }
      end

      def emit(text) = $stdout.tap { |io| io.write(text) }.flush

      def handle(events)
        suspend if events.include?("z")
        enter if events.match?(/[zc]/)
      end

      def suspend
        leave
        handler = Signal.trap("TSTP", "SYSTEM_DEFAULT")
        Process.kill("TSTP", Process.pid)
        Signal.trap("TSTP", handler)
      end

      def enter
        $stdin.raw!(intr: true)
        emit(ENTER)
      end

      def leave
        emit(LEAVE)
        $stdin.console_mode = @mode
      rescue SystemCallError
        nil # There is no terminal left to restore.
      end
    end
  end
end
