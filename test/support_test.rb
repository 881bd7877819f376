# frozen_string_literal: true

require "test_helper"

# The shared support must fail when it should, or every test that relies on it proves less than it seems to.
class SupportTest < MwrapTest
  FAULTY = {
    "def test_a = nil" => "asserted nothing",
    "def test_a = exit" => "called exit with 0",
    "def test_a = skip('no tool')" => "CI may not skip a test: no tool",
    "def test_a = flunk; def test_a = pass" => "test_a is defined twice",
    "def test_a = pass; private; def test_b = flunk" => "test_b is private",
    "[].each { |name| define_method(name) { flunk } }" => "Example has no tests"
  }.freeze

  def test_a_test_that_would_vanish_or_check_nothing_fails
    FAULTY.each do |source, message|
      result = run_example(source, "CI" => "true")

      refute_predicate result.status, :success?, source
      assert_includes result.out + result.err, message
    end
  end

  def test_an_allowed_skip_is_shown_with_its_reason
    [["skip('no tool')", nil, "no tool"], ["needs_ruby('< 3')", "true", "needs Ruby < 3"]].each do |call, ci, reason|
      result = run_example("def test_a = #{call}", "CI" => ci)

      assert_predicate result.status, :success?, result.to_s
      assert_includes result.out, reason
    end
  end

  def test_every_test_is_in_a_file_that_rake_runs
    files = Globs.expand("#{ROOT}/test/**/*.rb").select { |path| File.read(path).match?(/^  def test_/) }

    assert_includes files, File.expand_path(__FILE__)
    tasks = File.read("#{ROOT}/test/platforms/gems.rake").scan(/(\w+): "/).flatten
    assert_empty files.grep_v(%r{_test\.rb\z|/test/soak/}) - tasks.map { "#{ROOT}/test/platforms/gems/#{_1}.rb" }
  end

  def test_each_alternative_of_a_glob_must_match
    files = %w[a b].map { |name| write("#{name}_test.rb", "") }

    assert_equal files, Globs.expand("#{folder}/{a,b}_*.rb")
    error = assert_raises(RuntimeError) { Globs.expand("#{folder}/{a,moved}_*.rb") }
    assert_equal "No file matches #{folder}/moved_*.rb", error.message
  end

  def test_a_program_that_fails_with_and_without_mwrap_is_not_unchanged
    { "kill -KILL $$" => "KILL", "exit 3" => 3 }.each do |script, ending|
      error = assert_raises(Minitest::Assertion) { assert_unchanged("sh", "-c", script) }

      assert_match(/\AWithout mwrap/, error.message)
      assert_unchanged("sh", "-c", script, ending:)
    end
  end

  def test_with_gem_prefers_its_version_to_a_newer_gem_and_to_a_copy_on_the_load_path
    home = ".gem/ruby/#{RbConfig::CONFIG["ruby_version"]}"
    write("#{home}/specifications/rack-99.gemspec", "Gem::Specification.new('rack', '99')")
    ["#{home}/gems/rack-99/lib", "vendor"].each { |path| write("#{path}/rack.rb", "Rack = Struct.new(:release)[99]") }
    env = { "HOME" => folder }
    ["", "$LOAD_PATH << File.expand_path('vendor')"].each do |setup|
      command = [RUBY, "-e", "#{setup}; require 'rack'; print Rack.release"]

      assert_equal "99", succeed(*command, env: env).out
      assert_equal "3.1.16", succeed(*command, env: env.merge(with_gem("rack", "3.1.16"))).out
    end
  end

  private

  def run_example(source, env)
    write("example.rb", "require 'test_helper'; class Example < MwrapTest; #{source}; end")
    run_program(RUBY, "-I#{ROOT}/test", *Gem.loaded_specs.fetch("minitest").full_require_paths.map { "-I#{_1}" },
                "example.rb", env: env)
  end
end
