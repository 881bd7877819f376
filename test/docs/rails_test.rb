# frozen_string_literal: true

require "test_helper"
require "net/http"
require "support/following_the_manual"

# The manual's commands for a server, on a Rails application in a Puma cluster. Rails is the system's.
class ManualRailsTest < MwrapTest
  include FollowingTheManual

  ADDRESS = %r{http://127\.0\.0\.1:(\d+)}

  def setup
    super
    line = part(:gemfile).sub(/git: ".*?"/, "path: #{ROOT.dump}")
    write("Gemfile", %(source "file://#{folder}"\ngem "railties", require: false\ngem "puma"\n#{line}))
    succeed(RUBY, "-S", "bundle", "lock", "--local", env: rails_env)
  end

  def test_diagnosing_a_server_that_the_launcher_started
    shop(:launched) do |pid, port|
      under_load(port) { follow(:launched_server, { "PID" => pid }) }
    end
  end

  def test_diagnosing_a_server_that_the_gemfile_tracks
    shop(:automatic) do |pid, port|
      under_load(port) { follow(:automatic_server, { "PID" => pid }, env: rails_env) }
    end
  end

  def test_diagnosing_snapshots
    shop(:recording) { |_, port| get(port, "/export").value }
    follow(:stopped_server)
  end

  def test_the_log_and_the_pages
    write("config/initializers/mwrap.rb", part(:initializer))
    write("config/routes.rb", File.read("#{folder}/config/routes.rb").sub(/^end/, "#{part(:routes)}end"))
    shop(:bundled) do |pid, port|
      assert_equal "404", get(port, "/mwrap").code
      page = get(port, "/mwrap", "cookie" => get(port, "/sign_in")["set-cookie"])
      assert_includes page.body, "<title>mwrap: Overview"
      # The usual port may be taken.
      serving("#{SERVERS.fetch(:pages).sub("PID", pid)} --port 0", ADDRESS, env: rails_env) do |_, log|
        follow(:profiler, { "6927" => log[ADDRESS, 1] }, env: { "PPROF_TMPDIR" => folder })
      end
    end

    assert_match(%r{mwrap: peak_mb=\S+ allocated_mb=\S+ seconds=\S+ tag="GET /sign_in"},
                 File.read("#{folder}/log/production.log"))
  end

  private

  def rails_env
    puma = with_gem("puma", "6.6.1").fetch("GEM_HOME")
    { "GEM_HOME" => puma, "GEM_PATH" => [puma, *ENV.fetch("MWRAP_TEST_RAILS_GEMS", nil), *Gem.default_path].join(":"),
      "PATH" => "#{shell_env.fetch("PATH")}:#{puma}/bin", "BUNDLE_GEMFILE" => "#{folder}/Gemfile",
      "RAILS_ENV" => "production", "BINDING" => "127.0.0.1", "PORT" => "0" }
  end

  def shop(name)
    serving(SERVERS.fetch(name), /booted.*booted/m, env: rails_env) { |pid, log| yield pid, log[ADDRESS, 1] }
  end

  def get(port, path, headers = {}) = Net::HTTP.start("127.0.0.1", port, nil) { |http| http.get(path, headers) }
  def order(port) = Net::HTTP.start("127.0.0.1", port, nil) { _1.post("/orders", "", "content-type" => "text/plain").value }

  # One spike, and then up to twenty leaking requests a second.
  def under_load(port)
    60.times { order(port) }
    get(port, "/export").value
    done = false
    driver = Thread.new { order(port) || sleep(0.05) until done }
    yield
  ensure
    done = true
    driver&.join
  end
end
