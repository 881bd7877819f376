# frozen_string_literal: true

module Mwrap
  module Web
    # What was asked, and links that stay under the place where the app is mounted.
    class Request
      def self.escape(text) = text.b.gsub(/[^\w.~-]/n) { |byte| format("%%%02X", byte.ord) }

      def self.unescape(text)
        text.b.gsub(/%\h\h/n) { |code| code.delete("%").hex.chr }.force_encoding(Encoding::UTF_8)
      end

      def initialize(env)
        @env = env
        @parameters = env["QUERY_STRING"].to_s.b.split("&").to_h do |pair|
          name, _, value = pair.tr("+", " ").partition("=")
          [Request.unescape(name), Request.unescape(value)]
        end
      end

      def path = @env["PATH_INFO"].to_s.b
      def reading? = %w[GET HEAD].include?(@env["REQUEST_METHOD"])
      def [](name) = @parameters[name]
      def gc? = number("gc").to_i.positive?

      # Another site's image or frame could otherwise make each worker collect garbage, over and over.
      def embedded?
        @env["HTTP_SEC_FETCH_SITE"] == "cross-site" && @env.fetch("HTTP_SEC_FETCH_DEST", "document") != "document"
      end

      def number(name, most: nil)
        text = self[name] or return
        return text.to_i if text.b.match?(/\A\d{1,18}\z/) && (most.nil? || text.to_i <= most)

        refuse(name, "a whole number#{" up to #{most}" if most}")
      end

      # The first is the default.
      def choice(name, choices)
        text = self[name] or return choices.fetch(0)
        choices.find { |choice| choice.name == text } or refuse(name, choices.join(", "))
      end

      # It keeps to the chosen process, unless told otherwise.
      def link(path, **parameters)
        query = { pid: number("pid"), **parameters }.compact.map { |key, value| "#{key}=#{Request.escape(value.to_s)}" }
        mount = "/#{@env["SCRIPT_NAME"]}/".b.squeeze("/").chomp("/")
        query.empty? ? "#{mount}#{path}" : "#{mount}#{path}?#{query.join("&")}"
      end

      private

      def refuse(name, wanted)
        raise Refusal.new(400, "#{name} takes #{wanted}; not #{Snapshot::Facts.text(self[name].to_s)[0, 80]}.")
      end
    end
  end
end
