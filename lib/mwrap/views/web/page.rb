# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "../../support/units"
require_relative "../html/html"
require_relative "../text/held"
require_relative "request"

module Mwrap
  module Web
    # HTML that is known to be safe. Anything else that is put into an element is escaped as text.
    class Markup
      ENTITIES = { "&" => "&amp;", "<" => "&lt;", ">" => "&gt;", '"' => "&quot;", "'" => "&#39;" }.freeze
      SPECIAL = /[&<>"'[:cntrl:]]/

      def self.escape(value)
        text = value.to_s
        return text if value.is_a?(Markup) || (text.ascii_only? && !SPECIAL.match?(text))

        Terminal.escape(text).gsub(/[&<>"']/, ENTITIES)
      end

      def self.element(name, *children, **attributes)
        html = "<#{name}"
        attributes.each { |key, value| html << %( #{key}="#{escape(value.to_s)}") if value }
        html << ">"
        children.flatten.each { |child| html << escape(child) }
        new(html << "</#{name}>" << (name == :tr ? "\n" : ""))
      end

      def initialize(html)
        @html = html
      end

      def to_s = @html
    end

    # The base of all pages: the header, and helpers for content. A subclass defines `title` and `content`.
    class Page
      NAVIGATION = { "Overview" => "/", "Growth" => "/growth", "Spikes" => "/spikes", "Report" => "/report",
                     "Locations" => "/each/2000", "Heap pages" => "/heap_pages", "Metrics" => "/metrics" }.freeze
      TEXT_COLUMNS = %w[location tag command part stat class trend].freeze
      # On a narrow screen, a row starts with its subject and its main size: the first of these that its table has.
      SUBJECT_COLUMNS = %w[location command class].freeze
      MAIN_COLUMNS = %w[growth peak live total bytes].freeze
      GROUPINGS = %i[line app gem file].freeze
      GROUPED_PATHS = %w[/ /growth /report].freeze
      BY_APP = "Each row is the innermost line of the application's own code. Blocks need `--stack all` for that: " \
               "without it they stay on the line that allocated them, even in a gem."
      EVERY_AGE = "min_age has no effect on this page. Only the report and the heap profile take it."
      PARTS = %w[Malloc Objects Mapped].freeze
      LONGEST_LIST = 10_000
      PATHS = Paths.new([])

      def initialize(request, survey, store)
        @request = request
        @survey = survey
        @store = store
      end

      # The content is built before the header, because gathering it adds the notes that the header shows.
      def answer
        main = element(:main, content)
        [status, "text/html; charset=utf-8", Html.document(Markup.escape("mwrap: #{title}"), "#{header}\n#{main}")]
      end

      private

      def status = 200
      def element(name, *children, **attributes) = Markup.element(name, *children, **attributes)
      def link(text, path, **parameters) = element(:a, text, href: @request.link(path, **parameters))
      def by = @request.choice("by", GROUPINGS)
      def bytes(number, signed: false) = Units.bytes(number, signed: signed)
      def count(number) = Units.count(number)
      def remark(*text) = element(:p, text, class: "quiet remark")

      def header
        bar = element(:div, element(:span, "mwrap", class: "brand"), element(:h1, title),
                      element(:span, "answered by pid #{Process.pid}", id: "answered", class: "quiet"),
                      element(:button, id: "theme", type: "button"), class: "bar")
        element(:header, bar, navigation, element(:ul, notes.map { element(:li, _1, class: "note") }, id: "notes"))
      end

      def notes = @survey.notes + (@request["min_age"] && status == 200 ? [EVERY_AGE] : [])

      def navigation
        current = @request.path.split("/")[1]
        links = NAVIGATION.map do |text, path|
          grouping = kept_grouping if GROUPED_PATHS.include?(path)
          element(:a, text, href: @request.link(path, pid: only_pid, by: grouping),
                            "aria-current": ("page" if path.split("/")[1] == current))
        end
        element(:nav, links, (element(:span, "Only pid #{only_pid}. ", link("Show all", "/", pid: nil)) if only_pid))
      end

      def kept_grouping = GROUPINGS.drop(1).find { |name| name.name == @request["by"] }

      # Links to this page under each other grouping.
      def groupings(path, **parameters)
        choices = GROUPINGS.flat_map do |name|
          other = link(name.name, path, by: (name unless name == GROUPINGS.first), **parameters)
          [" · ", name == by ? element(:b, name, "aria-current": "true") : other]
        end
        [element(:p, "Group by: ", choices.drop(1), id: "groupings", class: "quiet"), (remark(BY_APP) if by == :app)]
      end

      def only_pid = @request.number("pid")

      def section(id, heading, *children) = element(:section, element(:h2, heading), children, id: id)

      # A heading is a name, or a pair of a name and the markup to show for it.
      def table(headings, rows)
        names = headings.map { |name, _| name.downcase }
        kinds = names.map { |name| cell_class(name) }
        head = headings.map { |name, shown| element(:th, shown || name, class: heading_class(name.downcase, names)) }
        body = rows.map { |row| element(:tr, row.zip(kinds).map { |cell, kind| element(:td, cell, class: kind) }) }
        element(:div, element(:table, element(:thead, element(:tr, head)), element(:tbody, body)), class: "wide")
      end

      def cell_class(name) = name == "location" ? "words location" : ("words" if TEXT_COLUMNS.include?(name))

      def heading_class(name, names)
        return "main" if name == (MAIN_COLUMNS & names).first

        name == (SUBJECT_COLUMNS & names).first ? "words subject" : cell_class(name)
      end

      def meter(number, most, text)
        width = (number * 100.0 / [most, 1].max).clamp(0, 100).round
        bar = element(:svg, element(:rect, width: "#{width}%", height: "100%"), class: "meter")
        element(:div, bar, text, class: "live")
      end

      # The cells of a Sum's memory, and then of its PARTS.
      def held_cells(sum, estimated)
        held = Text::Held.new(sum, estimated: estimated)
        memory, malloc, *others = Text::Held::HEADINGS.keys.map { |figure| held.cell(figure) }
        [memory, sum.partly_resident? ? "#{malloc} (#{bytes(sum.nonresident_bytes)} not resident)" : malloc, *others]
      end

      # The link names all that sets the row apart, so that its page holds the same blocks.
      def location(site)
        name = site.location
        href = @request.link("/at/#{Request.escape(name)}", pid: site.pid, by: @request["by"],
                                                            tag: (site.tag if site.shares_location))
        element(:a, PATHS.shorten(name), href: href, title: name)
      end

      # Returns the first rows of a long list, and a remark if some were left out.
      def shortened(rows)
        limit = @request.number("limit") || LONGEST_LIST
        shown = rows.first(limit + 1)
        [shown.first(limit), (remark("These are the first #{count(limit)}. Add ?limit=N for more.") if shown[limit])]
      end
    end
  end
end
