# frozen_string_literal: true

require_relative "../text/diagnosis"

module Mwrap
  module Formats
    # A Diagnosis for a ticket. The program's own text is always code, so that it can be no markup or mention.
    class Markdown
      def initialize(diagnosis)
        @findings = Text::Findings.new(diagnosis)
      end

      def to_s
        entries = @findings.entries.each_with_index.flat_map { |entry, at| paragraphs(entry, at + 1) }
        notes = @findings.notes.map { |note| "- #{prose(note)}" }
        Terminal.paragraphs([["## mwrap: #{@findings.heading}"], *entries, ["### What could not be seen"], notes])
      end

      private

      def paragraphs(entry, number)
        facts = entry.facts.map { |label, text| "- #{label.capitalize} #{code(text)}" }
        place = entry.location&.then { "- At #{code(_1)}#{entry.source&.then { |text| ": #{code(text)}" }}" }
        [["### #{number}. #{entry.kind}: #{prose(entry.amount)}"], [prose(entry.summary)], [place, *facts].compact,
         ["**To do:** #{entry.advice}"]]
      end

      def code(text)
        fence = "`" * (text.scan(/`+/).map(&:size).max.to_i + 1)
        padding = " " if fence.size > 1
        "#{fence}#{padding}#{Terminal.escape(text)}#{padding}#{fence}"
      end

      # Notes may quote the program's text, so all that could be markup is escaped, but for mwrap's own commands.
      def prose(text)
        Terminal.escape(text).gsub(/`(?:mwrap|--)[\w -]*`|[\\`*_~\[\]<>&#@|!]/) { _1.size > 1 ? _1 : "\\#{_1}" }
      end
    end
  end
end
