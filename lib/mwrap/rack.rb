# frozen_string_literal: true

require_relative "../mwrap"
require_relative "processes/request_tags"

module Mwrap
  # Inside Mwrap, this module hides the rack gem's, which must be written ::Rack.
  module Rack
    # Middleware that tags each request by its route, or by what the block returns for its env.
    class Tag
      def initialize(app, &namer)
        @app = app
        @namer = namer
        @budget = Budget.new
      end

      def call(env)
        name = @namer&.call(env)
        return respond(env, name) if name

        route = Route.of(env)
        respond(env, @budget.tag_for(route)).tap { |status, _, _| @budget.answered(route, status.to_i) }
      end

      private

      def respond(env, tag)
        response = Mwrap.tag(tag) { @app.call(env) }
        status, headers, body = response
        Body.lazy?(body) ? [status, headers, Body.new(body, tag)] : response
      end
    end
  end
end
