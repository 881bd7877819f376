# frozen_string_literal: true

require_relative "request_tags"

module Mwrap
  module Rack
    # Names a request by the route that Rails will choose, before any middleware has run. It only reads Rails' table.
    # Asking the router would run the application's constraints a second time, and too early.
    class RailsRoutes
      # A form's POST may become one of these.
      OVERRIDES = %w[PATCH PUT DELETE].freeze

      def initialize(route_set)
        @route_set = route_set
        @entries = []
      end

      # Nil if Rails has nothing to say, so that the route must be guessed from the path.
      def tag_for(env)
        return unless drawn?

        verb = Route.verb(env)
        path = ::ActionDispatch::Journey::Router::Utils.normalize_path(env["PATH_INFO"].to_s)
        patterns = candidates(verb, path)
        return env.key?("action_dispatch.routes") ? "#{verb} (no route)" : nil if patterns.empty?

        "#{verb} #{patterns.join(" or ")}" unless patterns.one? && patterns.fetch(0).end_with?("/*")
      rescue StandardError
        nil # Such as a path in the wrong encoding, which is the application's to refuse.
      end

      # Yields the pattern of each route that may take the request, in Rails' order, and whether it surely does.
      def each_match(verb, path, &block)
        entries.each { |entry| entry.each_match(verb, path, &block) if path.start_with?(entry.prefix) }
      end

      private

      # Unless it loads eagerly, Rails 8 draws its routes during the first request. Others may come meanwhile.
      def drawn? = !@route_set.disable_clear_and_finalize && entries.any?

      def candidates(verb, path)
        patterns = [] #: Array[String]
        each_match(verb, path) do |pattern, is_sure|
          patterns |= [pattern]
          break if is_sure
        end
        patterns
      end

      # In development, Rails makes all routes anew when one changes.
      def entries
        routes = @route_set.set.routes
        return @entries if @entries.last&.route.equal?(routes.last)

        @entries = Mwrap.quiet { routes.map { |route| Entry.new(route) } }
      end

      # One of Rails' routes.
      class Entry
        # Every path that the route takes begins with `prefix`.
        attr_reader :route, :prefix

        def initialize(route)
          @route = route
          @path = route.path
          @pattern = @path.spec.to_s.delete_suffix("(.:format)")
          @prefix = @pattern[/\A[^:(*]*/].to_s
          @verbs = route.verb.split("|")
          @engine = engine_routes(route.app)
          @is_sure = !conditional?(route)
          mount unless @path.anchored || route.app.dispatcher? || @engine
        end

        def each_match(verb, path)
          match = may_take?(verb) && @path.match(path) or return
          is_sure = @is_sure && takes?(verb)
          engine = @engine or return yield(@pattern, is_sure)

          engine.each_match(verb, "/#{match.post_match.delete_prefix("/")}") do |inner, is_inner_sure|
            yield join(inner), is_sure && is_inner_sure
          end
        end

        private

        # A Rack application. One at the root usually passes requests on to later routes.
        def mount
          @is_sure &&= @pattern != "/"
          @pattern = join("/*")
        end

        def join(inner) = inner == "/" ? @pattern : @pattern.chomp("/") + inner
        def takes?(verb) = @verbs.empty? || @verbs.include?(verb) || (verb == "HEAD" && @verbs.include?("GET"))
        def may_take?(verb) = takes?(verb) || (verb == "POST" && @verbs.intersect?(OVERRIDES))

        def conditional?(route)
          route.constraints.any? || (route.app.respond_to?(:constraints) && route.app.constraints.any?)
        end

        def engine_routes(app) = (RailsRoutes.new(app.rack_app.routes) if app.engine? && !app.rack_app.endpoint)
      end
    end
  end
end
