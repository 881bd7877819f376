# frozen_string_literal: true

module Mwrap
  module Web
    # HTML that is known to be safe. Whatever else is put into an element is text, and is escaped.
    class Markup
      ENTITIES = { "&" => "&amp;", "<" => "&lt;", ">" => "&gt;", '"' => "&quot;", "'" => "&#39;" }.freeze

      def self.escape(value) = value.is_a?(Markup) ? value.to_s : Terminal.escape(value.to_s).gsub(/[&<>"']/, ENTITIES)

      def self.element(name, *children, **attributes)
        pairs = attributes.compact.map { |key, value| %( #{key}="#{escape(value.to_s)}") }
        inside = children.flatten.map { |child| escape(child) }
        new("<#{name}#{pairs.join}>#{inside.join}</#{name}>#{"\n" if name == :tr}")
      end

      def initialize(html)
        @html = html
      end

      def to_s = @html
    end
  end
end
