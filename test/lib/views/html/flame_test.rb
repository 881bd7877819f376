# frozen_string_literal: true

require "lib/report_helper"
require "support/browsing"
require "mwrap/views/formats/html"

# The flame graph, inverted and from the keyboard, in a real browser.
class FlameTest < ReportTest
  include Browsing

  PARSE = "parse (lib.rb:5)"

  def test_inverted_roots_are_lines_and_their_callers_follow
    browse(shared_line) do |page|
      page.click("#invert")
      assert_equal ["true"], attributes(page, "#invert", "aria-pressed")
      page.press("tab")
      assert_equal ["#{PARSE}: 700 kB (70.0%)", "keep (app.rb:3): 400 kB (40.0%)", "drop (app.rb:7): 200 kB (20.0%)",
                    "<main> (app.rb:20): 200 kB (20.0%)"], walk(page, %w[down down right down])
      assert_equal ["keep (app.rb:3): 300 kB (30.0%)"], walk(page, [%w[up up right]])
      page.click("canvas", 0.1, 32)
      assert_equal "Zoomed to #{PARSE}: 700 kB (70.0%)", page.text("#focus")
      page.click("#invert")
      assert_match "Callers are above", page.text("#focus")
    end
  end

  def test_a_search_carries_over_to_the_inverted_graph
    browse(shared_line) do |page|
      page.type("#search", "keep")
      page.click("#invert")
      assert_equal "2 stacks: 700 kB (70.0%)", page.text("#matches")
      page.type("#search", "String#*")
      assert_equal "No frames match", page.text("#matches")
    end
  end

  def test_an_inverted_diff_keeps_growth_and_shrinkage_apart
    before = snapshot { |builder| builder.site(builder.line("old.rb", 1), 2 * MB) }
    browse(shared_line, before: [before]) do |page|
      page.click("#invert")
      page.press("tab")
      assert_equal ["old.rb:1: -2.0 MB", "#{PARSE}: +700 kB"], walk(page, %w[down right])
    end
  end

  def test_a_line_keeps_its_total_when_its_stacks_are_too_many_for_the_page
    taken = snapshot do |builder|
      leaf = builder.line("leaf.rb", 1)
      (1..26_000).each { |line| builder.site(leaf, line, ruby: [builder.line("a.rb", line), leaf]) }
    end
    browse(taken) do |page|
      page.click("#invert")
      page.press("tab")
      assert_equal ["leaf.rb:1: 338 MB (100.0%)", "(callers too small to keep): 501 kB (0.1%)"],
                   walk(page, %w[down down])
    end
  end

  def test_keys_move_between_frames
    browse(shared_line) do |page|
      page.type("#search", "")
      page.press("tab", "tab")
      assert_equal ["application"], attributes(page, ":focus", "role")
      assert_equal "all: 1.0 MB (100.0%). Level 1, frame 1 of 1.", page.text("#frame[role=status]")
      assert_equal(%w[all <main> keep drop drop keep drop],
                   walk(page, %w[up down down right right home end]).map { |text| text[/\A[^ :]+/] })
      assert_equal [70, 20], ring(page)
      page.click("#search")
      refute page.visible?("#ring")
    end
  end

  def test_keys_zoom_and_go_out
    browse(shared_line) do |page|
      page.click("canvas")
      page.press("down", "down", "right", "enter", "down", "enter")
      assert_equal ["Zoomed to #{PARSE}: 200 kB (20.0%)", [0, 100]], [page.text("#focus"), ring(page)]
      page.press("escape")
      assert_match "Zoomed to drop", page.text("#focus")
      assert_equal ["drop (app.rb:7): 200 kB (20.0%)"], walk(page, %w[backspace])
      assert_match "Callers are above", page.text("#focus")
    end
  end

  def test_the_focus_survives_the_buttons_being_disabled
    browse(shared_line) do |page|
      page.click("canvas", 0.1, 54)
      page.click("#reset")
      assert_equal ["viewport"], attributes(page, ":focus", "id")
    end
  end

  def test_keys_unfold_a_chain_and_scroll_along_it
    taken = snapshot do |builder|
      frames = (1..60).map { |line| builder.line("a.rb", line) }
      builder.site(frames.last, MB, ruby: frames)
    end
    browse(taken) do |page|
      page.click("canvas")
      assert_equal ["55 more frames; Enter shows them", "a.rb:2: 1.0 MB (100.0%)", "a.rb:42: 1.0 MB (100.0%)"],
                   walk(page, [%w[down down], "space", ["down"] * 40])
      ring, viewport = %w[#ring #viewport].map { |selector| box(page, selector) }
      assert_in_delta viewport["bottom"], ring["bottom"], 1
    end
  end

  private

  # Two callers share a line, which allocates in a core method, and has objects with no stack.
  def shared_line
    snapshot do |builder|
      main, keep, drop, parse = [["app.rb", 20, "<main>"], ["app.rb", 3, "keep"], ["app.rb", 7, "drop"],
                                 ["lib.rb", 5, "parse"]].map { |line| builder.line(*line) }
      builder.site(parse, 400_000, ruby: [main, keep, parse, builder.core_method("String#*")])
      builder.site(parse, 200_000, ruby: [main, drop, parse])
      builder.site(keep, 300_000, ruby: [main, keep])
      builder.objects(builder.line("lib.rb", 5), "String", { 1 => [100_000, 2500, 0] })
    end
  end

  def browse(taken, **options, &)
    browse_at(write("report.html", Mwrap::Html.render(Mwrap::Formats::Html.new(taken.report(**options)).to_h)), &)
  end

  # The frame that is announced after each key, or list of keys.
  def walk(page, steps) = steps.map { |keys| page.press(*keys) || page.text("#frame").sub(/\. Level.*/, "") }
  def box(page, css) = page.evaluate("document.querySelector(#{css.to_json}).getBoundingClientRect().toJSON()")

  # The focus ring's left edge and width, in percent of the graph.
  def ring(page)
    ring, canvas = %w[#ring canvas].map { |selector| box(page, selector) }
    [ring["x"] - canvas["x"], ring["width"]].map { |pixels| (100.0 * pixels / canvas["width"]).round }
  end
end
