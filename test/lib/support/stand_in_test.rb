# frozen_string_literal: true

require "test_helper"
require "support/unsupported"

# Where mwrap cannot work.
class StandInTest < MwrapTest
  include Unsupported

  MAC = "arm64-darwin24"

  def test_which_platforms_are_unsupported
    unsupported = %W[#{MAC} x64-mingw-ucrt x86_64-linux-musl i686-linux arm-linux-gnueabihf x86_64-linux-gnux32
                     aarch64-linux-android amd64-freebsd14]
    supported = %w[x86_64-linux x86_64-linux-gnu aarch64-linux powerpc64le-linux-gnu s390x-linux]
    script = 'require "mwrap"; print $".grep(/mwrap\.so/).empty? ? Mwrap::NotTrackingError.new.message : "loaded"'
    answer = ->(build) { succeed(RUBY, "-I#{ROOT}/lib", "-e", script, env: imitating(build)).out }

    unsupported.each { |platform| assert_equal reason(platform), answer["ruby #{platform}"] }
    supported.each { |platform| assert_equal "loaded", answer["ruby #{platform}"], platform }
    assert_equal reason("truffleruby"), answer["truffleruby x86_64-linux"]
  end

  def test_calls_pass_through_and_commands_say_why
    assert_does_nothing(MAC, [RUBY, "-w", "-I#{ROOT}/lib"], "#{ROOT}/bin/mwrap", mac)
    assert_match(/\AUsage: mwrap /, succeed(*LAUNCHER, "--help", env: mac).out)
    assert_equal ["", "mwrap: #{reason(MAC)}\n", 2], outcome(mwrap("doctor", env: mac))
  end

  def test_the_pages_say_why
    write("app.rb", <<~RUBY)
      require "mwrap_rack"
      %w[/ /metrics].each { |path| p MwrapRack.new.call("REQUEST_METHOD" => "GET", "PATH_INFO" => path).last.join }
    RUBY

    assert_equal(2, succeed(RUBY, "-I#{ROOT}/lib", "app.rb", env: mac).out.lines.count { _1.include?(reason(MAC)) })
  end

  def test_minitest_skips
    write("app.rb", <<~RUBY)
      require "minitest/autorun"
      require "mwrap/minitest"
      class Guards < Minitest::Test
        def test_leaks = assert_no_leaks { 1 }
        def test_peak = assert_memory_under("1MB") { 1 }
      end
    RUBY
    out = succeed(RUBY, "-I#{ROOT}/lib", "app.rb", "-v", env: mac.merge("MT_NO_PLUGINS" => "1")).out

    assert_equal 2, out.scan("mwrap: #{reason(MAC)}").size
    assert_includes out, "2 runs, 0 assertions, 0 failures, 0 errors, 2 skips"
  end

  def test_rspec_skips
    write("app_spec.rb", <<~RUBY)
      require "mwrap/rspec"
      RSpec.describe "guards" do
        it { expect { 1 }.not_to leak_memory }
        it { expect { 1 }.to use_memory_under("1MB") }
      end
    RUBY
    env = with_gem("rspec", "3.13.1").merge(mac) { |_, *options| options.join(" ") }
    out = succeed(RUBY, "#{env["GEM_HOME"]}/bin/rspec", "-I#{ROOT}/lib", "app_spec.rb", env: env).out

    assert_equal 2, out.scan("mwrap: #{reason(MAC)}").size
    assert_includes out, "2 examples, 0 failures, 2 pending"
  end

  private

  def mac = imitating("ruby #{MAC}")
end
