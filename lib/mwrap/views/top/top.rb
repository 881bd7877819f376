# frozen_string_literal: true

require "io/console"
require_relative "display"
require_relative "monitor"

module Mwrap
  # The full-screen view. Each process is asked in its own thread, so keys still work while one is stuck.
  class Top
    NONE = Remote::NONE.sub("No", "no")

    def initialize(monitor, state, every)
      @monitor = monitor
      @state = state
      @every = every
      @screen = Screen.new
      @due = Clock.now
    end

    def run
      @screen.open do
        loop do
          poll if Clock.now >= @due
          draw
          actions = @screen.keys(@due - Clock.now).filter_map { |key| Keys::ACTIONS[key] }
          break if actions.include?(:quit)

          actions.each { |action| press(action) }
        end
      end
    end

    private

    def current = Display.new(@monitor, @state)

    def poll
      @monitor.poll { @screen.wake }
      @state.only = nil unless @monitor.members.any? { |member| member.pid == @state.only }
      @due = Clock.now + @every
    end

    def draw
      height, width = @screen.size
      page = page(width)
      lines, cursor = page ? [@state.scrolled(page, height - 1), nil] : current.fit(height - 1, width)
      @screen.draw(Array.new(height - 1) { |at| lines[at].to_s } << (page ? Keys::PAGE_LEGEND : Keys::LEGEND), cursor)
    end

    def page(width)
      case @state.page
      when :help then Keys::HELP.lines(chomp: true)
      when :spikes then current.spikes_page(width)
      when :detail then Detail.new(current.members, @state.by, @state.chosen.to_s).lines(width)
      end
    end

    def press(action)
      case action
      when Integer then @state.move(action, current.locations)
      when :open then @state.open(current.locations)
      when :process then @state.next_process(@monitor.members.map(&:pid))
      when :help, :spikes then @state.toggle(action)
      when :back then @state.show(nil)
      else change(action)
      end
    end

    def change(action)
      @state.change(action)
      return unless action == :baseline || (@state.sort == :growth && %i[growth next_sort].include?(action))

      action == :baseline ? @monitor.mark : @monitor.measure_growth
      @due = Clock.now
    end

    # What the user has chosen to look at. The selected row is remembered by name, because rows change places.
    class State
      attr_accessor :sort, :by, :only
      attr_reader :page, :chosen

      def initialize
        @sort = :memory
        @by = :line
        @scroll = 0
      end

      def cursor(locations) = locations.index(@chosen.to_s) || 0

      def move(step, locations)
        return @scroll += step if @page

        @chosen = locations[(cursor(locations) + step).clamp(0, [locations.size - 1, 0].max)]
      end

      def open(locations)
        return show(nil) if @page

        @chosen = locations[cursor(locations)]
        show(:detail) if @chosen
      end

      def next_process(pids)
        only = @only
        @only = pids.find { |pid| only.nil? || pid > only }
      end

      def toggle(page) = show(@page == page ? nil : page)

      def change(action)
        @chosen = nil
        show(nil)
        case action
        when :tags then @by = @by == :tag ? :line : :tag
        when :baseline then @sort = :change
        when :next_sort then @sort = Rows::SORTS.keys.then { |sorts| sorts.rotate.fetch(sorts.index(@sort).to_i) }
        when *Rows::SORTS.keys then @sort = action
        end
      end

      def scrolled(lines, height)
        @scroll = @scroll.clamp(0, [lines.size - height, 0].max)
        lines.drop(@scroll).first(height)
      end

      def show(page)
        @page = page
        @scroll = 0
      end
    end

    # What each key does. An Integer action moves the selection by that many rows.
    module Keys
      FAR = 1 << 30
      PATTERN = %r{\e\[[0-?]*[ -/]*[@-~]|\eO.|.}mn
      ACTIONS = {
        quit: %w[q Q], memory: %w[a], live: %w[l], growth: %w[g], change: %w[c], next_sort: %w[s], baseline: %w[b m],
        tags: %w[t], process: %W[p \t], help: %w[? h], spikes: %w[r], open: ["\r", "\n", "\e[C", "\eOC"],
        back: ["\e", "\x7F", "\e[D", "\eOD"],
        1 => ["j", "\e[B", "\eOB"], -1 => ["k", "\e[A", "\eOA"], 10 => [" ", "\e[6~"], -10 => ["\e[5~"],
        FAR => ["\e[F", "\eOF", "\e[4~"], -FAR => ["\e[H", "\eOH", "\e[1~"]
      }.flat_map { |action, keys| keys.map { |key| [key, action] } }.to_h.freeze

      LEGEND = "q quit  ? help  a all  g growth  b baseline  Enter stack  t tags  p process  r spikes"
      PAGE_LEGEND = "q quit  Esc back  Up, Down scroll"
      HELP = <<~TEXT
        a, l, g, c, s  Sort by all memory, live malloc, growth, change, or the next of these
        g, again       Measure growth now, and not at the next paced GC
        b              Mark a baseline: change is counted from now
        Up, Down, j, k Choose a row; also PgUp, PgDn, Home and End
        Enter          Open the row: its stacks, tags and processes
        Esc            Go back
        t              Rows are tags, or lines again
        p, Tab         Show the next process alone, and after the last, all
        r              The requests and jobs that needed most memory at once
        ?              These keys
        q              Quit
      TEXT
    end

    # Puts the terminal in full-screen raw mode, and always restores it.
    class Screen
      # Alternate screen, hidden cursor, and no wrapping, in case a character is wider than Labels assumes.
      ENTER = "\e[?1049h\e[?25l\e[?7l"
      LEAVE = "\e[0m\e[?7h\e[?25h\e[?1049l"
      SIGNALS = { "WINCH" => "w", "TSTP" => "z", "CONT" => "c" }.freeze

      def initialize
        @events, @notifier = IO.pipe
        @mode = $stdin.console_mode
      end

      # Ruby turns terminating signals into exceptions, so the terminal is restored after those too.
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
          text = Text::Labels.take(Terminal.escape(line), width)
          text = "\e[7m#{text}#{" " * (width - Text::Labels.width(text))}\e[0m" if index == cursor
          "\e[#{index + 1}H\e[2K#{text}"
        end
        emit(rows.join)
      end

      # Returns the keys pressed. It waits for a key, a #wake or the timeout.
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
