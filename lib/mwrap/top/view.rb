# frozen_string_literal: true

module Mwrap
  class Top
    # What the user has chosen to look at. The chosen row is kept by name, because rows change places.
    class View
      attr_accessor :sort, :by, :only
      attr_reader :page, :chosen

      def initialize
        @sort = :live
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

      def toggle_help = show(@page == :help ? nil : :help)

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
  end
end
