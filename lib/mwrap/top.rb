# frozen_string_literal: true

require_relative "formats/text"
require_relative "remote"
require_relative "report"
require_relative "failure"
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
          draw
          actions = @screen.keys(@due - Top.now).filter_map { |key| Keys::ACTIONS[key] }
          break if actions.include?(:quit)

          actions.each { |action| press(action) }
        end
      end
    end

    private

    def frame = Frame.new(@monitor, @view)

    def poll
      @monitor.poll { @screen.wake }
      @view.only = nil unless @monitor.members.any? { |member| member.pid == @view.only }
      @due = Top.now + @every
    end

    def draw
      height, width = @screen.size
      page = page(width)
      lines, cursor = page ? [@view.scrolled(page, height - 1), nil] : frame.fit(height - 1, width)
      @screen.draw(Array.new(height - 1) { |at| lines[at].to_s } << (page ? Keys::PAGE_LEGEND : Keys::LEGEND), cursor)
    end

    def page(width)
      case @view.page
      when :help then Keys::HELP.lines(chomp: true)
      when :detail then Detail.new(frame.members, @view.by, @view.chosen.to_s).lines(width)
      end
    end

    def press(action)
      case action
      when Integer then @view.move(action, frame.locations)
      when :open then @view.open(frame.locations)
      when :process then @view.next_process(@monitor.members.map(&:pid))
      when :help then @view.toggle_help
      when :back then @view.show(nil)
      else change(action)
      end
    end

    def change(action)
      @view.change(action)
      return unless action == :baseline || (@view.sort == :growth && %i[growth next_sort].include?(action))

      action == :baseline ? @monitor.mark : @monitor.measure_growth
      @due = Top.now
    end
  end
end
