# frozen_string_literal: true

require "test_helper"
require "net/http"

# The Rack and Sidekiq middleware, with the real gems and servers.
class TagMiddlewareTest < MwrapTest
  MB = 1_000_000
  RACKS = %w[2.2.17 3.1.16].freeze
  PRELUDE = <<~RUBY.freeze
    require "mwrap/rack"
    KEPT = []
    def leak(megabytes = 1) = (KEPT << ("x" * (megabytes * #{MB}))) && "done"
    def request(app, path, verb = "GET") = app.call("REQUEST_METHOD" => verb, "PATH_INFO" => path)
  RUBY

  def test_routes_have_no_ids
    routes = { "" => "/", "//v2/oauth2/2fa/" => "/v2/oauth2/2fa", "/a/42/b/7-hello.json" => "/a/:id/b/:id.json",
               "/c/123e4567-e89b-12d3-a456-426614174000" => "/c/:id", "/d/9f86d08/feed" => "/d/:id/feed",
               "/e/V1StGXR8_Z5jdHi6B-myT" => "/e/:id", "/f/me@example.org/%E3%81" => "/f/:id.org/:id",
               "/g/\xFF\e\n" => "/g/:id", "/password_reset_requests" => "/password_reset_requests",
               "/long" * 9000 => "#{("/long" * 19)[0, 93]}..." }
    tags = megabytes_by_tag(<<~RUBY)
      app = Mwrap::Rack::Tag.new(->(_) { [200, {}, [leak]] }) { |env| :named if env["PATH_INFO"] == "/wiki" }
      #{[*routes.keys, "/wiki"].inspect}.each { |path| request(app, path) }
      request(app, "/", "MADE-UP")
    RUBY
    assert_equal [*routes.values.map { |route| "GET #{route}" }, "named", "OTHER /"].sort, tags.keys.sort
  end

  def test_a_middleware_that_is_alone_leaves_the_env_as_it_is
    assert_equal %w[PATH_INFO], observe(<<~RUBY)
      require "mwrap/rack"
      app = Mwrap::Rack::Tag.new(->(env) { [200, {}, [env.keys]] }) { :named }
      report app.call({ "PATH_INFO" => "/" }).last.first
    RUBY
  end

  def test_a_scanner_leaves_tags_for_real_routes
    tags = megabytes_by_tag(<<~'RUBY')
      app = Mwrap::Rack::Tag.new(->(env) { env["PATH_INFO"] == "/real" ? [200, {}, [leak]] : [404, {}, [+"?" * 999]] })
      ("xaa".."zzz").each { |name| 2.times { request(app, "/#{name}.php") } }
      4.times { request(app, "/real") }
    RUBY
    assert_equal({ "GET /real" => 3, "(other routes)" => 1 }, tags)
  end

  def test_an_application_that_answers_everything_leaves_tags_for_others
    tags = megabytes_by_tag(<<~'RUBY')
      app = Mwrap::Rack::Tag.new(->(_) { [200, {}, [+"?" * 999]] })
      ("xaa".."zzz").each { |name| 2.times { request(app, "/#{name}") } }
      Mwrap.tag("job") { leak }
    RUBY
    assert_equal({ "job" => 1 }, tags)
  end

  def test_lazy_bodies_are_tagged_and_pass_lint
    RACKS.each do |version|
      tags = megabytes_by_tag(<<~RUBY, env: with_gem("rack", version))
        require "rack"
        require "rack/mock"
        bodies = { "/array" => ["done"], "/each" => Enumerator.new { |out| out << leak(2) },
                   "/close" => Rack::BodyProxy.new(["done"]) { leak(3) }, "/file" => File.open(__FILE__) }
        bodies["/call"] = ->(stream) { stream.write(leak(4)) } if Rack.release >= "3"
        app = ->(env) { [200, {}, bodies.fetch(env["PATH_INFO"])].freeze }
        manners = ->(body) { %i[each call to_ary to_path close].select { |name| body.respond_to?(name) } }
        bodies.each do |path, body|
          raise path unless manners[request(Mwrap::Rack::Tag.new(app), path).last] == manners[body]

          linted = Rack::Lint.new(Mwrap::Rack::Tag.new(->(env) { app.call(env).dup }))
          sent = linted.call(Rack::MockRequest.env_for(path)).last
          out = StringIO.new
          sent.respond_to?(:each) ? sent.each { |part| out << part } : sent.call(out)
          sent.close
          raise path unless out.string == (path == "/file" ? File.read(__FILE__) : "done")
        end
      RUBY
      assert_equal({ "GET /each" => 2, "GET /close" => 3, **(version >= "3" ? { "GET /call" => 4 } : {}) }, tags)
    end
  end

  def test_without_tracking_or_the_gems
    write("app.rb", <<~RUBY)
      #{PRELUDE}
      require "mwrap/sidekiq"
      p request(Mwrap::Rack::Tag.new(->(_) { [200, {}, %w[a b].each] }), "/").last.each.to_a
      p Mwrap::Sidekiq::Tag.new.call(nil, { "class" => "Job" }, "default") { 7 }, defined?(Rack), defined?(Sidekiq)
    RUBY
    assert_equal %(["a", "b"]\n7\nnil\nnil\n), succeed(RUBY, "-w", "-I#{ROOT}/lib", "app.rb").out
  end

  def test_puma_cluster
    write("config.ru", <<~RUBY)
      #{PRELUDE}
      use Mwrap::Rack::Tag
      run ->(env) { [200, {}, Enumerator.new { |out| out << (env["PATH_INFO"][/report/] ? leak(5) : "y" * #{MB}) }] }
    RUBY
    env = with_gem("puma", "6.6.1")
    master = serve("puma", *watched("#{env["GEM_HOME"]}/bin/puma"), *%w[-w2 -b tcp://127.0.0.1:0], env: env) do
      address = await("puma", /booted.*booted/m)[%r{http://127\.0\.0\.1:\d+}]
      10.times do |n|
        assert_equal "done", Net::HTTP.get(URI("#{address}/reports/#{n}"))
        assert_equal MB, Net::HTTP.get(URI("#{address}/users/#{n}")).size
      end
    end
    workers = File.read("#{folder}/puma.log").scan(/PID: (\d+)\) booted/).flatten
    pids = Dir["#{folder}/out/*.mwrap"].map { |path| File.binread(path)[/pid\0(\d+)\0/, 1] }
    assert_equal [master.to_s, *workers].sort, pids.uniq.sort
    assert_equal ["GET /reports/:id", 50], report.first
  end

  def test_sidekiq
    write("jobs.rb", <<~RUBY)
      #{PRELUDE}
      require "mwrap/sidekiq"
      class Export
        include Sidekiq::Job
        def perform(megabytes) = leak(megabytes)
      end
      Sidekiq.configure_server do |config|
        config.server_middleware { |chain| chain.add Mwrap::Sidekiq::Tag }
        config.on(:startup) do
          Export.perform_async(3)
          Export.set(wrapped: "MailJob").perform_async(2) # as Active Job's adapter does
        end
      end
    RUBY
    env = with_gem("sidekiq", "7.3.10").merge("REDIS_URL" => "unix://#{folder}/redis.sock")
    serve("redis", "redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "") do
      await("redis", /ready to accept connections/i)
      serve("sidekiq", *watched("#{env["GEM_HOME"]}/bin/sidekiq"), *%w[-r ./jobs.rb -c2], env: env) do
        await("sidekiq", /INFO: done.*INFO: done/m)
      end
    end
    assert_equal({ "Export" => 3, "MailJob" => 2 }, report)
  end

  private

  def watched(script) = [*LAUNCHER, "--out", "out", RUBY, script]

  def megabytes_by_tag(source, env: {})
    FileUtils.rm_rf("#{folder}/out")
    succeed(*watched(write("app.rb", PRELUDE + source)), env: env)
    report
  end

  # { tag => whole megabytes live }, in the report's order, for the tags that have any
  def report
    rows = JSON.parse(succeed(*LAUNCHER, *%w[report out --by tag --format json]).out).fetch("rows")
    rows.to_h { |row| [row["location"], row["live_bytes"] / MB] }.reject { |tag, size| size.zero? || tag == "(no tag)" }
  end

  # Runs a server for the length of the block, ends it with SIGTERM, and returns its pid.
  def serve(name, *command, env: {})
    pid = spawn(ENVIRONMENT.merge(env), *command, chdir: folder, unsetenv_others: true, pgroup: true,
                                                  in: File::NULL, %i[out err] => ["#{folder}/#{name}.log", "w"])
    yield
    pid
  ensure
    Process.kill(:TERM, pid) && wait_for(pid) if pid
  end

  def await(name, pattern)
    log = ""
    1200.times { (log = File.read("#{folder}/#{name}.log")).match?(pattern) ? (return log) : sleep(0.05) }
    flunk "#{name} never logged #{pattern.inspect}:\n#{log}"
  end
end
