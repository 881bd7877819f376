# frozen_string_literal: true

require_relative "mwrap"
Mwrap.quiet { require_relative "mwrap/views/web/app" }

# A read-only Rack application that shows this process and its sibling workers. It has no
# authentication of its own: docs/web.md shows how to mount it behind the application's.
class MwrapRack
  def initialize(siblings: true)
    @app = Mwrap::Web::App.new(Mwrap::Web::ClusterScope.new(siblings: siblings))
  end

  def call(env) = @app.call(env)
end
