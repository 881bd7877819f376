# frozen_string_literal: true

require "digest"
require "json"

module Mwrap
  # Renders self-contained HTML pages. sig/mwrap/views/html/html.rbs describes their data.
  module Html
    SCRIPTS = %w[format dom path header findings changes timeline spikes tree inverted layout keyboard flame table
                 main].freeze
    private_constant :SCRIPTS

    class << self
      def render(data) = page("page.html", SCRIPTS, data)
      def replay(data) = page("replay.html", %w[format dom path timeline replay], data)

      # A page of the web app, styled like the report. `title` and `body` must be escaped already.
      def document(title, body) = fill(title, body, %w[page web narrow], %w[dom path web])

      private

      # The data goes in last, because it may take many megabytes and each step copies the page.
      def page(content, scripts, data)
        body = asset("frame.html").sub("{{content}}\n") { asset(content) }.chomp
        fill("mwrap report", body, %w[page narrow], scripts).sub("{{data}}") { embed(data) }
      end

      # In one pass, so that nothing in the title or the body is mistaken for a placeholder.
      def fill(title, body, styles, scripts)
        style = styles.map { |name| asset("#{name}.css") }.join
        theme = script(%w[theme])
        main = script(scripts)
        parts = { "{{policy}}" => policy(style, [theme, main]), "{{style}}" => style, "{{theme}}" => theme,
                  "{{script}}" => main, "{{title}}" => title, "{{body}}" => body }
        asset("document.html").gsub(/\{\{\w+\}\}/, parts)
      end

      def script(names) = %("use strict";\n#{names.map { |name| asset("#{name}.js") }.join("\n")})
      def asset(name) = File.read(File.expand_path("../#{name}", __FILE__), encoding: "UTF-8")

      # Escapes "<", the only character that can end a script element or change how it is parsed.
      # "<-" does neither, and a table of stacks has one for each frame.
      def embed(data) = JSON.generate(data).gsub(/<(?!-)/) { "\\u003c" }

      def policy(style, scripts)
        allowed = scripts.map { |script| fingerprint(script) }.join(" ")
        "default-src 'none'; style-src #{fingerprint(style)}; script-src #{allowed}; img-src data:; " \
          "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
      end

      def fingerprint(text) = "'sha256-#{Digest::SHA256.base64digest(text)}'"
    end
  end
end
