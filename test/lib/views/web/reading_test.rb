# frozen_string_literal: true

require_relative "web_helper"
require "support/browsing"
require "support/listening"

# The live pages, in a real browser.
class WebReadingTest < MwrapTest
  include Browsing
  include Listening
  include WebHelper

  LONG = "/gems/maker-1.0/#{"deeply/<b>nested/" * 12}maker.rb".freeze
  PROGRAM = <<~RUBY.freeze
    require "mwrap"
    eval("def from_gem(size) = 'x' * size", TOPLEVEL_BINDING, #{LONG.dump})
    $kept = []
    begin Mwrap.tag("GET /make") { $kept << from_gem(30_000_000) }; puts end while $stdin.gets
  RUBY

  def test_sizes_and_both_ends_of_paths_are_visible_on_a_phone
    browse do |page, address, pipe|
      2.times { fetch("#{address}/growth") && (pipe.puts || pipe.gets) }
      { "/growth" => "#growth", "/each/9000000" => "#locations", "/" => "#sites" }.each do |path, id|
        on_phone(page, address + path)
        assert_readable page, "#{id} td:not(.words)"
        assert_match %r{\A(/gems/)?mak.*…/maker\.rb:1\z}, seen(page, "#{id} .path").first, path
      end
      assert_readable page, ".figure", "#workers td.main", "#rss .live"
      assert_equal "#{LONG}:1", attributes(page, "#sites .path", "title").first
      on_phone(page, target(page, "#sites .location a"))
      assert_match %r{\A/gems/ma.*…/maker\.rb:1\z}, seen(page, "h1").first
      assert_readable page, "#blocks td.main"
      on_phone(page, "#{address}/spikes")
      assert_readable page, "#spikes td:not(.words)", "#spikes summary"
    end
  end

  def test_a_link_groups_by_app_and_the_navigation_keeps_it
    browse do |page, address|
      page.visit(target(page, "#groupings a"))
      assert_equal %w[app app.rb:5], [page.text("#groupings b"), page.text("#sites .path")]
      assert_equal %w[/?by=app /growth?by=app /report?by=app], attributes(page, "nav a", "href").grep(/by=/)
      page.visit("#{address}/growth")
      page.visit(target(page, "#groupings a"))
      assert_equal %w[Growth app], [page.text("h1"), page.text("#groupings b")]
    end
  end

  def test_the_theme_follows_the_reader_and_min_age_is_noted
    browse do |page, address|
      page.prefer("light")
      page.click("#theme")
      page.visit("#{address}/report?min_age=1")
      assert_equal "dark", theme(page)
      assert_match "outlived a GC", page.text("#notes")
      page.visit("#{address}/?min_age=1")
      assert_equal ["dark", "Light theme"], [theme(page), page.text("#theme")]
      assert_match "min_age has no effect on this page", page.text("#notes")
    end
  end

  private

  def on_phone(page, address) = page.visit(address) || page.resize(*PHONE)
  def target(page, selector) = page.evaluate("document.querySelector(#{selector.to_json}).href")

  def browse
    listening(PROGRAM, "--stack", "all", env: { "MWRAP" => nil, "RUBYLIB" => "#{ROOT}/lib" }) do |pid, pipe|
      with_serve(pid) { |address| browse_at("#{address}/") { |page| yield page, address, pipe } }
    end
  end
end
