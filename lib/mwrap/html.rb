# frozen_string_literal: true

require "digest"
require "json"

module Mwrap
  # The report as one HTML file that needs nothing else. sig/mwrap/html.rbs describes the data.
  module Html
    SCRIPTS = %w[format dom theme header timeline tree flame table main].freeze
    private_constant :SCRIPTS

    class << self
      def render(data) = page("page.html", SCRIPTS, data)
      def replay(data) = page("replay.html", %w[format dom theme timeline replay], data)

      # A page of the web app, in the same look. The title and the body are HTML.
      def document(title, body)
        style = asset("page.css") + asset("web.css")
        script = %("use strict";\n#{asset("dom.js")}#{asset("theme.js")}showTheme();\n)
        parts = { "{{policy}}" => policy(style, script), "{{style}}" => style, "{{script}}" => script,
                  "{{title}}" => title, "{{body}}" => body }
        asset("web.html").gsub(/\{\{\w+\}\}/, parts)
      end

      private

      def page(template, scripts, data)
        style = asset("page.css")
        script = %("use strict";\n#{scripts.map { |name| asset("#{name}.js") }.join("\n")})
        parts = { "{{policy}}" => policy(style, script), "{{style}}" => style, "{{script}}" => script,
                  "{{data}}" => embed(data) }
        # One pass, so that nothing in the data is taken for a placeholder.
        (asset("head.html") + asset(template)).gsub(/\{\{\w+\}\}/, parts)
      end

      def asset(name) = File.read(File.expand_path("../html/#{name}", __FILE__), encoding: "UTF-8")

      # Only "<" can end a script element, or change how it is parsed.
      def embed(data) = JSON.generate(data).gsub("<") { "\\u003c" }

      def policy(style, script)
        "default-src 'none'; style-src #{fingerprint(style)}; script-src #{fingerprint(script)}; img-src data:; " \
          "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
      end

      def fingerprint(text) = "'sha256-#{Digest::SHA256.base64digest(text)}'"
    end
  end
end
