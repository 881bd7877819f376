# frozen_string_literal: true

module Mwrap
  module Web
    # Refuses requests for other hosts. Any web page can point a name of its own at 127.0.0.1, and
    # the browser would then let it read the answers.
    class HostCheck
      LOOPBACK = %w[localhost 127.0.0.1 ::1].freeze
      EVERY_INTERFACE = %w[0.0.0.0 ::].freeze
      HOST = /\A(?:\[(?<name>[\h:.]+)\]|(?<name>[\w.-]+))(?::\d*)?\z/
      ADDRESS = /\A\d+(?:\.\d+){3}\z|:/

      def initialize(app, bind:, names:)
        @app = app
        @names = [*LOOPBACK, bind, *names].map(&:downcase)
        @any_address = EVERY_INTERFACE.include?(bind)
      end

      # Never X-Forwarded-Host, which a page can set.
      def call(env)
        name = env["HTTP_HOST"].to_s.b.downcase[HOST, "name"]
        return @app.call(env) if name && (@names.include?(name) || (@any_address && ADDRESS.match?(name)))

        App.response(env, 403, App::TEXT, "That Host is not allowed. Use localhost, or `--allow-host NAME`.\n")
      end
    end
  end
end
