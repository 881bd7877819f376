# frozen_string_literal: true

module Mwrap
  module Web
    # Routes a request. The scope says which processes it may look at.
    class App
      TEXT = "text/plain; charset=utf-8"
      HEADERS = { "cache-control" => "no-store", "x-content-type-options" => "nosniff",
                  "referrer-policy" => "no-referrer", "x-frame-options" => "SAMEORIGIN" }.freeze

      # What both Rack 2 and 3 take: nothing frozen, lower-case names, and one String each.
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

      # Bodies are made whole in here, so that looking never shows in the figures.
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
        when "/report" then Exports.new(request, survey).report
        else
          page = page_for(request.path)
          (survey.empty? ? Pages::Absent : page).new(request, survey, @store).answer
        end
      end

      def page_for(path)
        case path
        when "", "/" then Pages::Overview
        when "/growth" then Pages::Growing
        when Pages::Locations::PATH then Pages::Locations
        when Pages::Blocks::PATH then Pages::Blocks
        when "/heap_pages" then Pages::HeapPages
        else raise Refusal.new(404, "Not found")
        end
      end
    end
  end
end
