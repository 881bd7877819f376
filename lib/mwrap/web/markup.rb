# frozen_string_literal: true

module Mwrap
  module Web
    # HTML that is known to be safe. Whatever else is put into an element is text, and is escaped.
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
  end
end
