# frozen_string_literal: true

require "test_helper"
require "support/packages"
require "support/unsupported"

# A real JRuby, from its makers' jruby-jars gem.
class JrubyTest < MwrapTest
  include Packages
  include Unsupported

  def test_the_source_gem
    assert_installs_and_does_nothing(package(nil), {})
  end

  def test_the_java_gem_needs_no_make
    assert_installs_and_does_nothing(package("java"), { "MAKE" => "false" })
  end

  private

  def assert_installs_and_does_nothing(gem, env)
    env = env.merge("GEM_HOME" => "#{folder}/gems")
    succeed(*jruby, *%w[-S gem install --local --no-document], gem, env: env)

    assert_does_nothing("jruby", jruby, "gems/bin/mwrap", env)
  end

  def jruby
    provide("need_packages java=default-jre-headless")
    jars = Globs.expand("#{with_gem("jruby-jars", "9.4.15.0")["GEM_HOME"]}/gems/jruby-jars-*/lib/*.jar")
    ["java", "-XX:TieredStopAtLevel=1", *%w[sun.nio.ch java.io].map { "--add-opens=java.base/#{_1}=ALL-UNNAMED" },
     "-cp", jars.join(":"), "org.jruby.Main"]
  end
end
