# frozen_string_literal: true

require_relative "exports"
require_relative "growth"
require_relative "pages"
require_relative "request"
require_relative "scopes"
require_relative "spikes"
require_relative "store"

module Mwrap
  # The pages and exports behind MwrapRack and `mwrap serve`. It implements Rack's interface without the gem.
  module Web
    # Routes a request. The scope says which processes it may look at.
    class App
      TEXT = "text/plain; charset=utf-8"
      HEADERS = { "cache-control" => "no-store", "x-content-type-options" => "nosniff",
                  "referrer-policy" => "no-referrer", "x-frame-options" => "SAMEORIGIN" }.freeze

      # Valid for both Rack 2 and 3: nothing is frozen, and headers have lower-case names and String values.
      def self.response(env, status, type, body)
        headers = HEADERS.merge("content-type" => type, "content-length" => body.bytesize.to_s,
                                "x-mwrap-pid" => Process.pid.to_s)
        headers["allow"] = "GET, HEAD" if status == 405
        [status, headers, env["REQUEST_METHOD"] == "HEAD" ? [] : [body]]
      end

      def initialize(scope)
        @scope = scope
        @store = Store.new
      end

      # The whole body is built under Mwrap.quiet, so that serving a page never shows in the figures.
      def call(env) = Mwrap.quiet { answer(env).then { |status, type, body| App.response(env, status, type, body) } }

      private

      def answer(env)
        request = Request.new(env)
        raise Refusal.new(405, "mwrap is read-only: it takes GET and HEAD.") unless request.reading?
        raise Refusal.new(403, "Pages of other sites may link here, but not load this.") if request.embedded?

        route(request, Survey.new(@scope, request.number("pid")))
      rescue Refusal => e
        [e.status, TEXT, "#{Terminal.escape(e.message)}\n"]
      rescue Error => e
        [503, TEXT, "#{Terminal.escape(e.message)}\n"]
      end

      def route(request, survey)
        case request.path
        when "/metrics" then Metrics.new(request, survey, @store).answer
        when "/debug/pprof/heap" then Exports.new(request, survey).pprof
        when "/debug/pprof/allocs" then Exports.new(request, survey).pprof(sort: :total)
        when "/report" then browsing(request, survey) { Exports.new(request, survey).report }
        else
          page = page_for(request.path)
          browsing(request, survey) { (survey.empty? ? Pages::Absent : page).new(request, survey, @store).answer }
        end
      end

      # A link can outlive its process or its location. The reader then gets a page with a way back.
      def browsing(request, survey)
        yield
      rescue Refusal => e
        raise if e.status == 400 || request["format"] == "json"

        Pages::Refused.new(request, survey, @store, e).answer
      end

      def page_for(path)
        case path
        when "", "/" then Pages::Overview
        when "/growth" then Pages::Growing
        when "/spikes" then Pages::Spiking
        when Pages::Locations::PATH then Pages::Locations
        when Pages::Blocks::PATH then Pages::Blocks
        when "/heap_pages" then Pages::HeapPages
        else raise Refusal.new(404, "Not found")
        end
      end
    end

    # Refuses requests for other host names, against DNS rebinding: any web page can point its own name at 127.0.0.1,
    # and the browser would then let it read the answers.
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

      # X-Forwarded-Host is ignored, because a page's script can set it.
      def call(env)
        name = env["HTTP_HOST"].to_s.b.downcase[HOST, "name"]
        return @app.call(env) if name && (@names.include?(name) || (@any_address && ADDRESS.match?(name)))

        App.response(env, 403, App::TEXT, "That Host is not allowed. Use localhost, or `--allow-host NAME`.\n")
      end
    end
  end
end
