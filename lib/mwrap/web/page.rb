# frozen_string_literal: true

module Mwrap
  module Web
    # What all pages share: the frame, in the HTML report's look, and the parts to fill it with.
    class Page
      NAVIGATION = { "Overview" => "/", "Growth" => "/growth", "Report" => "/report", "Locations" => "/each/2000",
                     "Heap pages" => "/heap_pages", "Metrics" => "/metrics" }.freeze
      TEXT_COLUMNS = %w[location tag command part stat].freeze
      GROUPINGS = %i[line app gem file].freeze
      LONGEST_LIST = 10_000
      PATHS = Report::Paths.new([])

      def initialize(request, survey, store)
        @request = request
        @survey = survey
        @store = store
      end

      # The content comes first, because gathering it makes the notes.
      def answer
        main = element(:main, content)
        [status, "text/html; charset=utf-8", Html.document(Markup.escape("mwrap: #{title}"), "#{header}\n#{main}")]
      end

      private

      def status = 200
      def element(name, *children, **attributes) = Markup.element(name, *children, **attributes)
      def link(text, path, **parameters) = element(:a, text, href: @request.link(path, **parameters))
      def bytes(number, signed: false) = Formats::Units.bytes(number, signed: signed)
      def count(number) = Formats::Units.count(number)
      def remark(*text) = element(:p, text, class: "quiet remark")

      def header
        bar = element(:div, element(:span, "mwrap", class: "brand"), element(:h1, title),
                      element(:span, "answered by pid #{Process.pid}", id: "answered", class: "quiet"),
                      element(:button, id: "theme", type: "button"), class: "bar")
        notes = @survey.notes.map { |note| element(:li, note, class: "note") }
        element(:header, bar, navigation, element(:ul, notes, id: "notes"))
      end

      def navigation
        here = @request.path.split("/")[1]
        links = NAVIGATION.map do |text, path|
          element(:a, text, href: @request.link(path), "aria-current": ("page" if path.split("/")[1] == here))
        end
        pid = @request.number("pid")
        element(:nav, links, (element(:span, "Only pid #{pid}. ", link("Show all", "/", pid: nil)) if pid))
      end

      def section(id, heading, *children) = element(:section, element(:h2, heading), children, id: id)

      # A heading is a name, or a name and what to show for it.
      def table(headings, rows)
        kinds = headings.map { |name, _| "words" if TEXT_COLUMNS.include?(name.downcase) }
        head = headings.zip(kinds).map { |(name, shown), kind| element(:th, shown || name, class: kind) }
        body = rows.map { |row| element(:tr, row.zip(kinds).map { |cell, kind| element(:td, cell, class: kind) }) }
        element(:div, element(:table, element(:thead, element(:tr, head)), element(:tbody, body)), class: "wide")
      end

      def meter(number, most, text)
        width = (number * 100.0 / [most, 1].max).clamp(0, 100).round
        bar = element(:svg, element(:rect, width: "#{width}%", height: "100%"), class: "meter")
        element(:div, bar, text, class: "live")
      end

      # Only a Ruby line has one name in both a snapshot and the 2.x calls.
      def location(name, pid)
        return name unless name.match?(/:-?\d+\z/)

        element(:a, PATHS.shorten(name), href: @request.link("/at/#{Request.escape(name)}", pid: pid), title: name)
      end

      # The start of a long list, and a remark if that is not all of it.
      def shortened(rows)
        limit = @request.number("limit") || LONGEST_LIST
        shown = rows.first(limit + 1)
        [shown.first(limit), (remark("These are the first #{count(limit)}. Add ?limit=N for more.") if shown[limit])]
      end
    end
  end
end
