# frozen_string_literal: true

require_relative "active_job"
require_relative "processes/rails_routes"
require_relative "rack"
require_relative "sidekiq"

module Mwrap
  module Rack
    # The middleware that the Railtie adds. It stands aside if the application's own names requests with a block,
    # which may need what earlier middleware puts in the env.
    class RailsTag < Tag
      def initialize(app)
        super
        Tag.routes = RailsRoutes.new(::Rails.application.routes)
        @stands_aside = ::Rails.application.middleware.any? do |entry|
          entry.block && entry.klass.is_a?(Class) && entry.klass <= Tag
        end
      end

      def call(env) = @stands_aside ? @app.call(env) : super
    end
  end

  # Tags a Rails application's requests by their routes, and its jobs by their classes.
  class Railtie < ::Rails::Railtie
    # Rails makes moves after all insertions, so the middleware is first whatever the application inserts at 0.
    initializer "mwrap.tags" do |app|
      app.config.app_middleware.use(Rack::RailsTag)
      app.config.app_middleware.move_before(0, Rack::RailsTag)
      Sidekiq.install
      # Rails copies the tag to a Live action's thread after mwrap has cached none. Any new scope clears that cache.
      ::ActiveSupport::Notifications.subscribe("start_processing.action_controller") { Mwrap.quiet { nil } }
    end
  end
end
