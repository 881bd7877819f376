# frozen_string_literal: true

require "bundler"
require "etc"
require "fileutils"
require "json"
require "tmpdir"

# Many tests spend their time waiting for a child.
ENV["MT_CPU"] ||= (Etc.nprocessors + 2).to_s
# Minitest would load plugins from any gem on the machine. Those of a newer Minitest make it run no tests.
ENV["MT_NO_PLUGINS"] = "1"
require "minitest/autorun"
require_relative "support/children"
require_relative "support/fixtures"
require_relative "support/globs"
require_relative "support/must_run"
require_relative "support/output"

# Every test watches real child processes, so all can run side by side.
class MwrapTest < Minitest::Test
  include Children
  include Fixtures
  include MustRun
  include Output

  parallelize_me!

  def teardown
    FileUtils.rm_rf(@folder) if @folder
  end

  private

  # The children's working folder.
  def folder
    @folder ||= File.realpath(Dir.mktmpdir("mwrap-test"))
  end

  def write(name, text)
    File.join(folder, name).tap do |path|
      FileUtils.mkdir_p(File.dirname(path))
      File.write(path, text)
    end
  end

  def ruby_at_least?(version)
    Gem::Version.new(RUBY_VERSION) >= Gem::Version.new(version)
  end

  # The flags for no JIT, and for each JIT that this Ruby has.
  def jit_flags
    [[], *([%w[--yjit --yjit-call-threshold=1]] if defined?(RubyVM::YJIT)),
     *([%w[--zjit --zjit-call-threshold=2]] if defined?(RubyVM::ZJIT))]
  end

  def other_ruby
    ENV.fetch("MWRAP_TEST_OTHER_RUBY") { skip "set MWRAP_TEST_OTHER_RUBY to a Ruby of another version" }
  end
end
