# frozen_string_literal: true

require_relative "formats/text"
require_relative "remote"
require_relative "report"
%w[detail frame keys member monitor rows sample screen view].each { |file| require_relative "top/#{file}" }

module Mwrap
  # The full-screen view. Processes are asked in threads of their own, so keys work while one is stuck.
  class Top
    NONE = "no process is listening. Start one with `mwrap COMMAND`, or use `mwrap attach PID`."

    def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC).to_f

    def initialize(monitor, view, every)
      @monitor = monitor
      @view = view
      @every = every
      @screen = Screen.new
      @due = Top.now
    end

    def run
      @screen.open do
        loop do
          poll if Top.now >= @due
          @screen.draw(*picture(*@screen.size))
          break unless @screen.keys(@due - Top.now).all? { |key| press(Keys::ACTIONS[key]) }
        end
      end
    end

    private

    def frame = Frame.new(@monitor, @view)

    def poll
      @monitor.poll { @screen.wake }
      @view.only = nil unless @monitor.members.map(&:pid).include?(@view.only)
      @due = Top.now + @every
    end

    # The lines, and the index of the one to highlight.
    def picture(height, width)
      page = page(width)
      lines, cursor = page ? [@view.scrolled(page, height - 1), nil] : frame.fit(height - 1, width)
      [lines + ([""] * [height - 1 - lines.size, 0].max) + [page ? Keys::PAGE_LEGEND : Keys::LEGEND], cursor]
    end

    def page(width)
      case @view.page
      when :help then Keys::HELP.lines(chomp: true)
      when :detail then Detail.new(frame.members, @view.by, @view.chosen.to_s).lines(width)
      end
    end

    # Answers whether to go on.
    def press(action)
      case action
      when :quit then return false
      when Integer then @view.move(action, frame.rows.map(&:location))
      when :open then @view.open(frame.rows.map(&:location))
      when :process then @view.next_process(@monitor.members.map(&:pid))
      when Symbol then change(action)
      end
      true
    end

    def change(action)
      @view.change(action)
      return unless action == :baseline || (@view.sort == :growth && %i[growth next_sort].include?(action))

      action == :baseline ? @monitor.mark : @monitor.measure_growth
      @due = Top.now
    end
  end
end
