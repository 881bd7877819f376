# frozen_string_literal: true

require_relative "../../analysis/growth/baselines"
require_relative "../text/diagnosis"
require_relative "page"
require_relative "site_list"

module Mwrap
  module Web
    # The findings that head the overview. Growth is judged from the readings that /growth has stored, because
    # this page runs no GC. Nothing is copied or scanned, so there are no holders.
    class Findings
      MOST = 8

      def initialize(store)
        @store = store
        @entries = []
        @unwatched = []
      end

      # `sites` is the snapshot's SiteList by line.
      def add(snapshot, sites)
        now = sites.reading
        readings = Growth::Baselines.new(@store.read(snapshot, "growth-line"), now).earlier
        subject = Diagnosis::Subject.new(snapshot, Growth::Series.new(readings.empty? ? [now] : readings),
                                         SiteList::Offsets.new) { |site| sites.id_of(site) }
        @unwatched << snapshot.pid unless subject.watched?
        @entries.concat(Text::Findings.new(Diagnosis.new([subject])).entries)
      end

      # `growth` is a link to /growth.
      def markup(growth)
        items = @entries.max_by(MOST, &:bytes).map { |entry| item(entry) }
        reach = if @unwatched.empty?
                  ["Growth is as ", growth, " last saw it."]
                else
                  ["Growth is not judged yet for pid #{@unwatched.join(", ")}. Load ", growth,
                   " three times, with work between."]
                end
        [items.empty? ? element(:p, "None so far.") : element(:ol, items),
         element(:p, reach, " `mwrap diagnose PID` also finds who holds the memory.", class: "quiet remark")]
      end

      private

      def element(name, *children, **attributes) = Markup.element(name, *children, **attributes)
      def code(text) = element(:span, text, class: "code")

      def item(entry)
        facts = entry.facts.flat_map { |label, text| [", ", "#{label} ", code(text)] }.drop(1)
        place = entry.location&.then { |location| [", at ", code(location)] }
        element(:li, element(:p, element(:b, entry.kind), ": ", entry.amount, place), element(:p, entry.summary),
                element(:p, facts), element(:p, "To do: #{entry.advice}", class: "quiet"))
      end
    end
  end
end
