# frozen_string_literal: true

require_relative "../../support/terminal"

module Mwrap
  module Web
    # An error that is answered with its status and one line of text.
    class Refusal < Error
      attr_reader :status

      def initialize(status, message)
        super(message)
        @status = status
      end
    end

    # Reads a request's path and parameters, and builds links under the app's mount point.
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

      # Whether another site loads this as an image or a frame, which could make every worker run GCs repeatedly.
      def embedded?
        @env["HTTP_SEC_FETCH_SITE"] == "cross-site" && @env.fetch("HTTP_SEC_FETCH_DEST", "document") != "document"
      end

      def number(name, most: nil)
        text = self[name] or return
        return text.to_i if text.b.match?(/\A\d{1,18}\z/) && (most.nil? || text.to_i <= most)

        refuse(name, "a whole number#{" up to #{most}" if most}")
      end

      # The first of `choices` is the default.
      def choice(name, choices)
        text = self[name] or return choices.fetch(0)
        choices.find { |choice| choice.name == text } or refuse(name, choices.join(", "))
      end

      # The link keeps the request's `pid` parameter, unless `parameters` overrides it.
      def link(path, **parameters)
        query = { pid: number("pid"), **parameters }.compact.map { |key, value| "#{key}=#{Request.escape(value.to_s)}" }
        mount = "/#{@env["SCRIPT_NAME"]}/".b.squeeze("/").chomp("/")
        query.empty? ? "#{mount}#{path}" : "#{mount}#{path}?#{query.join("&")}"
      end

      private

      def refuse(name, wanted)
        raise Refusal.new(400, "#{name} takes #{wanted}; not #{Terminal.utf8(self[name].to_s)[0, 80]}.")
      end
    end
  end
end
