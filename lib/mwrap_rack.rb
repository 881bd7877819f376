# frozen_string_literal: true

require_relative "mwrap"
Mwrap.quiet { require_relative "mwrap/views/web/app" }

# A read-only Rack application that shows this process and its sibling workers. It has no
# authentication of its own: docs/web.md shows how to mount it behind the application's.
class MwrapRack
  def initialize(siblings: true)
    @app = Mwrap::Web::App.new(Mwrap::Web::ClusterScope.new(siblings: siblings))
    @turn = Mutex.new
  end

  # A page is much work without a wait. In a fiber scheduler's task, it would hold up all the other requests.
  def call(env) = Fiber.current_scheduler ? Mwrap.quiet { @turn.synchronize { on_a_thread(env) } } : @app.call(env)

  private

  def on_a_thread(env)
    outcomes = Thread::Queue.new
    Thread.new do
      outcomes << @app.call(env)
    rescue Exception => e # rubocop:disable Lint/RescueException -- under abort_on_exception, it would end the server
      outcomes << e
    ensure
      outcomes << Mwrap::Error.new("the page's thread was killed")
    end
    outcomes.pop.tap { |outcome| raise outcome if outcome.is_a?(Exception) }
  end
end
