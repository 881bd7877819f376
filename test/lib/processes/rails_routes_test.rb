# frozen_string_literal: true

require "test_helper"
require "support/cluster"

# What mwrap/auto does for Rails, Active Job and Sidekiq, with the real gems. Rails is the system's, or
# the one in MWRAP_TEST_RAILS_GEMS.
class RailsRoutesTest < MwrapTest
  include Cluster

  TAGS = {
    "GET /" => "GET /", "GET /products/new" => "GET /products/new", "GET /products/jane-doe" => "GET /products/:id",
    "HEAD //products/jane-doe.json/" => "HEAD /products/:id", "POST /products/1" => "POST /products/:id",
    "GET /orders/7" => "GET /orders/:number", "GET /orders/jane" => "GET /orders/:name",
    "GET /u/jane" => "GET /u/:admin or /u/:user", "GET /report-2026" => "GET /report-:year",
    "GET /feed" => "GET /feed(/:kind)", "GET /caf%C3%A9/1" => "GET /caf%C3%A9/:id",
    "GET /fr/about" => "GET (/:locale)/about", "GET /blog/jane" => "GET /blog/:site",
    "GET /blog/jane/posts/hello" => "GET /blog/:site/posts/:slug", "GET /api/users/42" => "GET /api/users/:id",
    "GET /blog/jane/nothing" => "GET (no route)", "DELETE /products/jane-doe" => "DELETE (no route)"
  }.freeze

  def test_requests_are_named_by_their_routes_and_no_constraint_runs_twice
    tags, asked = rails(<<~RUBY)
      boot
      tags = #{TAGS.keys}.to_h do |line|
        before = runs
        ask(line.split.first + " /", "PATH_INFO" => line.split.last)
        [line, runs.reject { |tag, count| before[tag] == count }.keys.join("; ")]
      end
      report(tags, ASKED)
    RUBY

    assert_equal TAGS, tags
    assert_equal ["/u/jane"], asked
  end

  def test_new_routes_are_seen_and_an_application_at_the_root_hides_none
    assert_equal({ "GET /products/:id" => 1, "GET /* or /products/:id" => 1 }, rails(<<~RUBY))
      boot
      ask("GET /products/1")
      ENV["MOUNT_AT_ROOT"] = "1"
      Shop.routes.draw(&ROUTES)
      ask("GET /products/1")
      report(runs)
    RUBY
  end

  def test_a_request_that_comes_before_the_routes_are_drawn_is_not_said_to_have_none
    assert_equal({ "GET /products/:id" => 2 }, rails(<<~RUBY))
      boot
      Shop.routes.set.clear
      ask("GET /products/1")
      Shop.routes.disable_clear_and_finalize = true # as while Rails loads config/routes.rb
      Shop.routes.draw { get "first" => "pages#show" }
      ask("GET /products/2")
      report(runs)
    RUBY
  end

  def test_a_leak_in_the_applications_first_middleware_has_its_endpoint
    assert_equal({ "GET /products/:id" => 3 }, rails(<<~RUBY))
      boot { |config| config.middleware.insert_before(0, Leaking) }
      ask("GET /") # which loads code
      ask("GET /products/jane-doe", "HTTP_LEAK" => "1")
      report(megabytes.except("GET /"))
    RUBY
  end

  def test_the_applications_own_middleware_tags_nothing_twice_and_still_logs
    counts, log = rails(<<~RUBY)
      log = StringIO.new
      boot { |config| config.middleware.use(Mwrap::Rack::Tag, logger: Logger.new(log)) }
      ask("POST /products/jane-doe?leak=20", params: { _method: "patch" })
      ask("GET /products/jane-doe", Mwrap::Rack::Tag.new(Shop)) # as in config.ru
      ask("GET /elsewhere/7", Mwrap::Rack::Tag.new(->(_) { [200, {}, []] }))
      report(runs, log.string)
    RUBY

    assert_equal({ "POST /products/:id" => 1, "GET /products/:id" => 1, "GET /elsewhere/:id" => 1 }, counts)
    assert_match(%r{peak_mb=2\d\.\d .* tag="POST /products/:id"}, log)
  end

  def test_the_applications_own_names_hold
    assert_equal({ "home" => 1, "GET /products/:id" => 1 }, rails(<<~RUBY))
      boot { |config| config.middleware.use(Class.new(Mwrap::Rack::Tag)) { |env| "home" if env["PATH_INFO"] == "/" } }
      ["GET /", "GET /products/jane-doe"].each { ask(_1) }
      report(runs)
    RUBY
  end

  def test_jobs_are_tagged_once_by_their_class
    assert_equal [{ "ExportJob" => 2 }, { "ExportJob" => 50 }, 7], rails(<<~RUBY)
      boot
      class ExportJob < ActiveJob::Base
        def perform(megabytes) = leak(megabytes) && 7
      end
      ExportJob.perform_later(20)
      value = ExportJob.perform_now(30)
      report(runs, megabytes.transform_values { _1.floor(-1) }, value)
    RUBY
  end

  def test_a_gem_may_wrap_jobs_by_alias
    assert_equal [7, { "ExportJob" => 1 }], rails(<<~RUBY)
      boot
      class ExportJob < ActiveJob::Base
        def perform = 7
      end
      [[ActiveJob::Base, :perform_now], [ActiveJob::Base.singleton_class, :execute]].each do |owner, name|
        owner.alias_method(:"old_\#{name}", name)
        owner.define_method(name) { |*arguments| send(:"old_\#{name}", *arguments) }
      end
      report(ActiveJob::Base.execute(ExportJob.new.serialize), runs)
    RUBY
  end

  def test_many_routes_leave_tags_for_jobs
    assert_equal [802, 300, 1], rails(<<~'RUBY')
      boot
      Shop.routes.draw { 1100.times { |n| get "page#{n}", to: ->(_) { [200, {}, []] } } }
      1100.times { |n| ask("GET /page#{n}") }
      Mwrap.tag("job") { nil }
      report(runs.size, *runs.values_at("(other routes)", "job"))
    RUBY
  end

  def test_a_streaming_action_keeps_its_tag
    assert_equal({ "GET /stream" => 40 }, rails(<<~RUBY))
      boot
      class StreamsController < ActionController::Base
        include ActionController::Live
        def show = leak(10) && response.stream.close
      end
      Shop.routes.draw { get "stream" => "streams#show" }
      4.times { ask("GET /stream") }
      report(megabytes.transform_values { _1.floor(-1) })
    RUBY
  end

  def test_a_guess_from_outside_does_not_replace_the_route
    assert_equal({ "GET /products/:id" => 20 }, rails(<<~RUBY))
      boot
      ask("GET /shop/products/jane-doe?leak=20", Mwrap::Rack::Tag.new(Rack::URLMap.new("/shop" => Shop)))
      report(megabytes.transform_values { _1.floor(-1) })
    RUBY
  end

  def test_without_the_variable_the_application_is_as_it_was
    assert_equal [nil, "untagged"], rails('boot; report(defined?(Mwrap), ask("GET /").body)', variable: nil)
  end

  def test_sidekiq_is_tagged_first_and_once
    write("jobs.rb", <<~RUBY)
      require "mwrap/auto"
      require "mwrap/sidekiq"
      KEPT = []
      class Leaking
        def call(*) = (KEPT << ("x" * 3_000_000)) && yield
      end
      class Export
        include Sidekiq::Job
        def perform = nil
      end
      Sidekiq.configure_server do |config|
        config.server_middleware { |chain| chain.prepend(Leaking) && chain.add(Mwrap::Sidekiq::Tag, logger: config.logger) }
        config.on(:startup) { Export.perform_async }
      end
    RUBY
    env = with_gem("sidekiq", "7.3.10").merge("REDIS_URL" => "unix://#{folder}/redis.sock", "MWRAP" => "out:out")
    with_server("redis", "redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "") do
      await_log("redis", /ready to accept connections/i)
      with_server("sidekiq", RUBY, "-I#{ROOT}/lib", "#{env["GEM_HOME"]}/bin/sidekiq", *%w[-r ./jobs.rb], env: env) do
        assert_match(/peak_mb=3\.\d .* tag="Export"/, await_log("sidekiq", /INFO: done/))
      end
    end
    spikes = JSON.parse(mwrap(*%w[spikes out --format json]).out).fetch("rows")

    assert_equal([["Export", "jobs.rb:5"]], spikes.map { [_1["tag"], File.basename(_1["location"])] })
  end

  private

  def rails(source, variable: "listen:0")
    env = { "GEM_HOME" => ENV.fetch("MWRAP_TEST_RAILS_GEMS", nil), "MWRAP" => variable }
    write("app.rb", <<~RUBY)
      require "#{ROOT}/test/fixtures/rails_app"
      def report(*values) = $stdout.write(Marshal.dump(values.size == 1 ? values.first : values))
      #{source}
    RUBY
    result = succeed(RUBY, "-I#{ROOT}/lib", "app.rb", env: env)
    assert_empty result.err.lines.grep(/mwrap:/)
    Marshal.load(result.out) # rubocop:disable Security/MarshalLoad
  end
end
