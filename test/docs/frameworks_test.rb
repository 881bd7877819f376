# frozen_string_literal: true

require "test_helper"
require "support/following_the_manual"

# The manual's examples for Minitest, RSpec, Rack and Sidekiq.
class ManualFrameworksTest < MwrapTest
  include FollowingTheManual

  SHOP = ["-I#{ROOT}/lib", "-r./app"].freeze

  def test_the_tests_in_the_readme_fail_at_the_right_lines
    result = minitest(:failing_tests)

    assert_equal 1, result.status.exitstatus, result.to_s
    [/growing: .*#{AUDIT}/o, /under 50MB.*#{EXPORT}/mo, /2 runs, 2 assertions, 2 failures/].each do |pattern|
      assert_match pattern, result.out
    end
  end

  def test_the_tests_in_the_manual_pass
    assert_includes minitest(:passing_tests).out, "2 runs, 2 assertions, 0 failures, 0 errors, 0 skips"
  end

  def test_the_specs_pass
    result = succeed(RUBY, *SHOP, "-rrspec/autorun", write("spec.rb", part(:specs)), env: rspec)

    assert_includes result.out, "2 examples, 0 failures\n"
  end

  def test_the_rack_middleware_names_requests
    write("config.ru", "#{part(:rack_tag)}run ->(_) { [200, {}, [Audit.record('order').last]] }")

    assert_equal ["PUT /users/:id", "wiki page"], tags(<<~RUBY, with_gem("rack", "3.1.16"))
      require "rack"
      site = Rack::MockRequest.new(Rack::Builder.parse_file("config.ru"))
      %w[/wiki/tea /users/42].each { site.put(_1) }
    RUBY
  end

  def test_the_sidekiq_middleware_names_jobs
    assert_equal ["OrderJob"], tags(<<~RUBY, with_gem("sidekiq", "7.3.10"))
      require "sidekiq/cli"
      #{part(:sidekiq)}
      OrderJob = Class.new
      Sidekiq.default_configuration.server_middleware.invoke(OrderJob.new, { "class" => "OrderJob" }, "default") { work }
    RUBY
  end

  private

  def rspec = with_gem("rspec", "3.13.1").merge("RUBYOPT" => nil)

  def minitest(name)
    paths = Gem::Specification.find_by_name("minitest").full_require_paths.map { "-I#{_1}" }
    write("shop_test.rb", %(require "minitest/autorun"\n#{part(name)}))
    run_program(RUBY, *SHOP, *paths, "shop_test.rb", "--no-plugins") # or an installed Rails would load
  end

  def tags(source, env)
    write("example.rb", "#{source}puts Mwrap.snapshot.runs.tags.map(&:name).sort")
    succeed(*LAUNCHER, RUBY, *SHOP, "example.rb", env: env).out.lines(chomp: true)
  end
end
