# frozen_string_literal: true

require "test_helper"

# A Ruby without --enable-shared defines the GVL functions itself, ahead of any preload.
class StaticRubyTest < MwrapTest
  def test_an_extension_that_releases_the_gvl_keeps_its_line
    extension "released"
    write("app.rb", <<~RUBY)
      require "mwrap"
      require "./released"
      allocate_without_gvl # Ruby fills its caches here, so that it allocates nothing itself on line 5.
      Thread.new {}.join
      allocate_without_gvl
      p Mwrap.each.filter_map { |name, *| name if Mwrap[name].each.any? { |size, _| size == 1001 } }
    RUBY

    refute_match(/libruby/, succeed("readelf", "--dynamic", static_ruby).out)
    assert_equal %(["app.rb:3", "app.rb:5"]\n), succeed(static_ruby, "--disable-gems", "app.rb", env: PRELOAD).out
  end

  private

  def static_ruby
    ENV.fetch("MWRAP_TEST_STATIC_RUBY") { skip "set MWRAP_TEST_STATIC_RUBY to this Ruby version, built statically" }
  end
end
