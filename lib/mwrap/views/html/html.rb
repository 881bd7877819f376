# frozen_string_literal: true

require "digest"
require "json"

module Mwrap
  # Renders self-contained HTML pages. sig/mwrap/views/html/html.rbs describes their data.
  module Html
    SCRIPTS = %w[format dom theme header timeline spikes tree flame table main].freeze
    private_constant :SCRIPTS

    class << self
      def render(data) = page("page.html", SCRIPTS, data)
      def replay(data) = page("replay.html", %w[format dom theme timeline replay], data)

      # A page of the web app, styled like the report. `title` and `body` must be escaped already.
      def document(title, body)
        script = %("use strict";\n#{asset("dom.js")}#{asset("theme.js")}showTheme();\n)
        fill(title, body, asset("page.css") + asset("web.css"), script)
      end

      private

      def page(content, scripts, data)
        body = asset("frame.html").sub("{{content}}\n") { asset(content) }.sub("{{data}}") { embed(data) }.chomp
        script = %("use strict";\n#{scripts.map { |name| asset("#{name}.js") }.join("\n")})
        fill("mwrap report", body, asset("page.css"), script)
      end

      # In one pass, so that nothing in the title or the body is mistaken for a placeholder.
      def fill(title, body, style, script)
        parts = { "{{policy}}" => policy(style, script), "{{style}}" => style, "{{script}}" => script,
                  "{{title}}" => title, "{{body}}" => body }
        asset("document.html").gsub(/\{\{\w+\}\}/, parts)
      end

      def asset(name) = File.read(File.expand_path("../#{name}", __FILE__), encoding: "UTF-8")

      # Escapes "<", the only character that can end a script element or change how it is parsed.
      def embed(data) = JSON.generate(data).gsub("<") { "\\u003c" }

      def policy(style, script)
        "default-src 'none'; style-src #{fingerprint(style)}; script-src #{fingerprint(script)}; img-src data:; " \
          "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
      end

      def fingerprint(text) = "'sha256-#{Digest::SHA256.base64digest(text)}'"
    end
  end
end
