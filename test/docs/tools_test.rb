# frozen_string_literal: true

require "test_helper"
require "support/extension_build"
require "support/following_the_manual"

# The manual's commands for building the gem, and for comparing allocators.
class ManualToolsTest < MwrapTest
  include FollowingTheManual

  def test_the_demo
    follow(:demo, chdir: checkout)
  end

  def test_linking_another_liburcu
    follow(:relinking, { "DIR" => "/usr" }, chdir: checkout, env: ExtensionBuild::QUICK_MAKE)
  end

  def test_removing_the_older_gem
    env = { "HOME" => folder, "GEM_HOME" => "#{folder}/gems", "GEM_PATH" => "#{folder}/gems" }
    write("old.gemspec", <<~RUBY)
      Gem::Specification.new("mwrap", "2.3.0") { _1.summary = _1.author = "A stand-in"; _1.files = ["app.rb"] }
    RUBY
    [%w[build old.gemspec], %w[install --local --no-document mwrap-2.3.0.gem]].each do |words|
      succeed(RUBY, "-S", "gem", *words, env: env)
    end
    follow(:older_gem, env: env)
  end

  def test_recording_and_replaying
    follow(:replay)
  end

  private

  def checkout
    FileUtils.mkdir("#{folder}/checkout")
    FileUtils.cp_r(%w[bin examples ext lib mwrap.gemspec].map { "#{ROOT}/#{_1}" }, "#{folder}/checkout")
    "#{folder}/checkout"
  end
end
