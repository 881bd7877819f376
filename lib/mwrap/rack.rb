# frozen_string_literal: true

require_relative "../mwrap"
require_relative "processes/request_tags"

module Mwrap
  # Inside Mwrap, this module hides the rack gem's, which must be written ::Rack.
  module Rack
    # Middleware that tags each request by its route, or by what the block returns for its env.
    class Tag
      # In the env while a request has a name that is no guess. The same middleware further in goes on with it.
      KEY = "mwrap.tag"

      class << self
        # Set by the Railtie.
        attr_accessor :routes
        # How many of this middleware the main Ractor has made.
        attr_accessor :count
      end
      self.count = 0

      # With a logger, it logs each request's Usage.
      def initialize(app, logger: nil, &namer)
        @app = app
        @logger = logger
        @namer = namer
        @budget = Budget.new
        Tag.count += 1 if Ractor.current == Ractor.main
      end

      def call(env)
        return @app.call(env) unless Mwrap.tracking?

        name = name_for(env)
        return sharing(name, env) { respond(env, name) } if name

        route = Route.of(env)
        respond(env, @budget.tag_for(route)).tap { |status, _, _| @budget.answered(route, status.to_i) }
      end

      private

      def name_for(env)
        @namer&.call(env) || env[KEY] || Tag.routes&.tag_for(env)&.then { |route| @budget.tag_for_known(route) }
      end

      def respond(env, tag)
        work = Work.new(tag, @logger)
        lazy = false
        begin
          response = work.run { @app.call(env) }
          status, headers, body = response
          lazy = Body.lazy?(body)
          return response unless lazy

          [status, headers, Body.new(body, work)] #: response
        ensure
          work.finish unless lazy
        end
      end

      # One more key can make the env's table grow, and a report would charge that to this file.
      def sharing(name, env)
        return yield if Tag.count < 2 || env.frozen?

        outer = env[KEY]
        begin
          env[KEY] = name
          yield
        ensure
          outer ? env[KEY] = outer : env.delete(KEY)
        end
      end
    end
  end
end
