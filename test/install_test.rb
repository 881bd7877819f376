# frozen_string_literal: true

require "test_helper"
require "support/extension_build"
require "support/manual_plan"
require "support/unsupported"

# The gem as its users get it, outside the checkout.
class InstallTest < MwrapTest
  include Unsupported

  # The test of bin/demo covers an optimised install.
  BUILD = ExtensionBuild::QUICK_MAKE

  def setup
    FileUtils.cp("#{ROOT}/examples/leak.rb", folder)
  end

  def test_from_gem_build
    env = BUILD.merge("GEM_HOME" => "#{folder}/gems")
    write("Gemfile", "")
    succeed("bash", "-c", ManualPlan::INSTALL, env: env, chdir: repository)

    assert_finds_the_leak(["gems/bin/mwrap"], env)
    # Some systems keep the compiled file in the extensions folder alone.
    FileUtils.rm_f(Dir.glob("#{folder}/gems/gems/*/lib/mwrap/mwrap.so"))
    assert_can_require(["gems/bin/mwrap", RUBY, "-S", "bundle", "exec"], env)
  end

  def test_from_a_git_url_through_bundler
    env = BUILD.merge("BUNDLE_PATH" => "#{folder}/bundle")
    write("Gemfile", "gem 'mwrap', git: 'file://#{repository}'\n")
    succeed(RUBY, "-S", "bundle", "install", env: env)
    launcher = [RUBY, "-S", "bundle", "exec", "mwrap"]
    # From Ruby 4.0, fiddle is a gem that this bundle would have to list.
    fiddle = succeed(RUBY, "-rfiddle", "-e", "print $:.grep(/fiddle/).join(':')").out

    assert_finds_the_leak([*launcher, "env", "-u", "BUNDLER_SETUP", "RUBYLIB=#{fiddle}", "RUBYOPT="], env)
    assert_can_require(launcher, env)
  end

  def test_on_a_mac_nothing_is_compiled
    env = imitating("ruby arm64-darwin24").merge("GEM_HOME" => "#{folder}/gems")
    install(env)

    assert_empty Dir.glob("#{folder}/gems/**/{*.o,*.so,mkmf.log}")
    assert_does_nothing("arm64-darwin24", [RUBY], "gems/bin/mwrap", env)
  end

  def test_on_a_mac_from_a_git_url
    env = imitating("ruby arm64-darwin24").merge("BUNDLE_PATH" => "#{folder}/bundle")
    write("Gemfile", "gem 'mwrap', git: 'file://#{repository}', require: 'mwrap/auto'\n")
    succeed(RUBY, "-S", "bundle", "install", env: env)
    result = succeed(RUBY, "-rbundler", "-e", "Bundler.require; print Mwrap.tag(:a) { 1 }",
                     env: env.merge("MWRAP" => "1"))

    assert_empty Dir.glob("#{folder}/bundle/**/{*.o,*.so,mkmf.log}")
    assert_equal ["1", "mwrap: #{reason("arm64-darwin24")}\n"], [result.out, *result.err.lines.grep(/mwrap/)]
  end

  def test_without_liburcu_the_message_names_the_package
    write("include/urcu/rculfhash.h", "#error missing")
    result = run_program(RUBY, "#{ROOT}/ext/mwrap/extconf.rb", "--with-urcu-include=#{folder}/include")

    refute_predicate result.status, :success?
    assert_match(/apt-get install liburcu-dev/, result.err)
  end

  private

  # An install compiles four extensions, beside other tests.
  def seconds_before_hung = 5 * super

  def install(env)
    FileUtils.mkdir("#{folder}/gems")
    succeed(RUBY, "-S", "gem", "build", "mwrap.gemspec", "--output", "#{folder}/mwrap.gem", chdir: ROOT)
    succeed(RUBY, "-S", "gem", "install", "--local", "--no-document", "--install-dir", "gems", "mwrap.gem", env: env)
  end

  def repository
    File.join(folder, "mwrap").tap do |path|
      FileUtils.mkdir(path)
      FileUtils.cp_r(%w[bin ext lib mwrap.gemspec .gitignore].map { |name| "#{ROOT}/#{name}" }, path)
      [%w[init], %w[add .], %w[-c user.name=Test -c user.email=test@example.com commit -m Copy]]
        .each { |words| succeed("git", *words, chdir: path) }
    end
  end

  def assert_finds_the_leak(launcher, env)
    assert_equal "leak.rb:6", summary_rows(succeed(*launcher, RUBY, "leak.rb", env: env).err).keys.first
  end

  def assert_can_require(launcher, env)
    assert_equal "true", succeed(*launcher, RUBY, "-e", "require 'mwrap'; print Mwrap.tracking?", env: env).out
  end
end
