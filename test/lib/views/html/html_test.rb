# frozen_string_literal: true

require "test_helper"
require "support/browsing"
require "mwrap/views/html/html"

# The HTML report, in a real browser.
class HtmlTest < MwrapTest
  include Browsing

  START = 1_700_000_000_000
  LOCATIONS = "#rows td.code"
  EMPTY = { title: "Report", notes: [], diff: false, estimated: false, by: "line", processes: [], timeline: nil,
            rows: [], flame: { names: [], nodes: [] } }.freeze
  HELD = %i[memory_bytes live_bytes live_blocks object_bytes objects mapped_bytes nonresident_bytes].freeze
  FLAME = { names: %w[main parse render Parser#grow],
            nodes: [[-1, 0, 0], [0, 2, 250_000], [0, 1, 250_000], [2, 3, 500_000]] }.freeze

  def test_table_sorts_and_filters
    rows = [row("b.rb:10", 50_000_000, trend: "plateau", bytes_per_hour: 12), row("a.rb:1", 999_999),
            row("b.rb:9", 999, trend: "growing", bytes_per_hour: 5e6)]
    browse(rows: rows) do |page|
      assert_equal ["50.0 MB", "1.0 MB", "999 B"], page.texts(".live")
      assert_equal ["50.0 MB"], page.texts(".live [title='50,000,000 bytes']")
      assert_equal ["plateau", "", "+5.0 MB/hgrowing"], page.texts("#rows td:nth-child(3)")
      [["bytes_per_hour", %w[b.rb:9 b.rb:10 a.rb:1]], ["bytes_per_hour", %w[b.rb:10 b.rb:9 a.rb:1]],
       ["location", %w[a.rb:1 b.rb:9 b.rb:10]]].each do |key, order|
        page.click("th[data-key=#{key}]")
        assert_equal order, page.texts(LOCATIONS)
      end
      page.type("#filter", "B.RB")
      assert_equal %w[b.rb:9 b.rb:10], page.texts(LOCATIONS)
    end
  end

  def test_flame_graph_zooms_and_goes_back
    browse(flame: FLAME) do |page|
      page.click("canvas", 0.7, flame_row(2))
      assert_equal "Zoomed to parse: 750 kB (75.0%)", page.text("#focus")
      page.click("canvas", 0.6, flame_row(1))
      assert_equal "Zoomed to Parser#grow: 500 kB (50.0%)", page.text("#focus")
      page.click("#back")
      assert_match "Zoomed to parse", page.text("#focus")
      page.press("escape")
      page.hover("canvas", 0.9, flame_row(2))
      assert_equal ["render", "250,000 bytes (25.0%)"], page.texts("#tip p").first(2)
    end
  end

  def test_search_marks_frames_and_counts_nested_matches_once
    browse(flame: FLAME) do |page|
      page.type("#search", "PARSE")
      assert_equal "2 frames: 750 kB (75.0%)", page.text("#matches")
      assert_equal colour_at(page, 0.7, 2), colour_at(page, 0.4, 3)
      refute_equal colour_at(page, 0.7, 2), colour_at(page, 0.99, 2)
    end
  end

  def test_theme_follows_the_system_until_toggled
    browse(flame: FLAME) do |page|
      look = -> { [page.evaluate("getComputedStyle(document.body).backgroundColor"), colour_at(page, 0.7, 2)] }
      light, dark = %w[light dark].map { |scheme| page.prefer(scheme) || look.call }
      assert_empty light & dark
      page.click("#theme")
      assert_equal light, look.call
    end
  end

  def test_hostile_text_stays_text
    markup = %(<-</script><-<!--<script><img src=x onerror="throw 1">'&amp;{{script}}\\0 é)
    text = "#{markup}\0\e\n\u2028\u202E"
    shown = "#{markup}\\x00\\x1B\\x0A\\u2028\\u202E"
    browse(title: text, notes: [text], by: text, rows: [row(text, 1)], flame: { names: [text], nodes: [[-1, 0, 1]] },
           processes: [{ pid: 1, title: text, time: START, rss: 1, memory_bytes: 1 }],
           timeline: timeline(text)) do |page|
      page.hover("canvas", 0.5, flame_row(1))
      ["title", "h1", "#notes li", "#processes .code", "#growers .name", "#tip .code", LOCATIONS].each do |selector|
        assert_equal shown, page.text(selector), selector
      end
      assert_empty page.texts("img")
    end
  end

  def test_the_arrows_of_stacks_take_no_extra_room
    assert_includes Mwrap::Html.render({ location: "a <- <main>" }), '"a <- \u003cmain>"'
  end

  def test_the_policy_refuses_requests
    browse do |page|
      page.evaluate("void (new Image().src = 'report.html?again')")
      assert_match "Content Security Policy", page.problems.inspect
    end
  end

  def test_timeline_and_estimates
    browse(timeline: timeline("leak.rb:1"), estimated: true) do |page|
      assert_match "estimates", page.text("#notes")
      assert_equal ["+5.0 MB"], page.texts("#growers .change")
      page.hover("#growers svg", 0.95, 50)
      assert_equal ["2023-11-14 23:13:20 UTC, after 60 min", "leak.rb:15,000,100 bytes"], page.texts("#tip > *")
    end
  end

  def test_spikes_are_listed_and_marked_on_the_timeline
    spike = { tag: "GET /<b>", peak_bytes: 370_000_000, location: "export.rb:8", pid: 7, time: START + 60_000,
              finished: false, seconds: 2.5 }
    browse(timeline: timeline("leak.rb:1"), spikes: [spike]) do |page|
      assert_equal ["1", "~370 MB", "2.50 s so far", "2023-11-14 22:14:20 UTC", "GET /<b>", "export.rb:8", "7"],
                   page.texts("#spikes td")
      assert_equal ["GET /<b>: ~370 MB"], page.texts("#memory .spike title")
    end
  end

  def test_diff_gives_room_to_what_shrank
    browse(diff: true, rows: [row("up", 2000), row("down", -2000)],
           flame: { names: %w[up down], nodes: [[-1, 0, 2000], [-1, 1, -2000]] }) do |page|
      assert_equal ["+2.0 kB", "-2.0 kB"], page.texts(".live")
      refute_equal colour_at(page, 0.4, 1), colour_at(page, 0.9, 1)
      page.click("canvas", 0.9, flame_row(1))
      assert_equal "Zoomed to down: -2.0 kB", page.text("#focus")
    end
  end

  def test_nothing_recorded
    browse do |page|
      assert_equal "Nothing was recorded", page.text("#count")
      assert_empty(%w[#timeline #flame #more].select { |selector| page.visible?(selector) })
    end
  end

  def test_a_hundred_thousand_nodes_deep_and_wide
    nodes = Array.new(50_000) { |n| [n - 1, n, 0] } + Array.new(50_000) { |n| [49_999, 50_000 + n, 20] }
    browse(flame: { names: Array.new(100_000) { |n| "frame #{n};" }, nodes: nodes },
           rows: Array.new(1000) { |n| row("app.rb:#{n}", 1) }) do |page|
      page.type("#search", "frame 99999;")
      assert_equal "1 frame: 20 B (0.0%)", page.text("#matches")
      page.click("canvas", 0.5, flame_row(2)) # unfolds the run of 50,000
      page.evaluate("document.querySelector('#viewport').scrollTop = #{flame_row(40_001) - 10}")
      page.click("canvas")
      assert_match "Zoomed to frame 40000;", page.text("#focus")
      page.click("#more")
      assert_equal "1.0 kB", page.text("#figures .figure")
      assert_equal "First 525 of 1,000 rows, with 1.0 kB live", page.text("#count")
    end
  end

  def test_the_parts_of_memory_are_shown_and_estimates_marked
    mixed = row("a.rb:1", 1_000_000, memory_bytes: 6_000_000, object_bytes: 2_000_000, objects: 50_000,
                                     mapped_bytes: 3_000_000)
    browse(rows: [mixed, row("b.rb:1", 5_000_000, nonresident_bytes: 4_000_000)], objects_estimated: true,
           flame: { names: %w[main], nodes: [[-1, 0, 6_000_000, 2_000_000, 3_000_000]] }) do |page|
      assert_equal ["~11.0 MB", "6.0 MB", "~2.0 MB", "3.0 MB"], page.texts("#figures .figure").first(4)
      assert_equal ["a.rb:1", "~6.0 MB", "1.0 MB", "", "~2.0 MB", "3.0 MB"], page.texts("#rows td").first(6)
      assert_equal ["1.0 MB", "5.0 MB"], page.texts("#rows td:nth-child(3)")
      assert_equal ["", "4.0 MB"], page.texts("#rows td:nth-child(4)")
      page.hover("canvas", 0.5, flame_row(1))
      assert_equal "1.0 MB from malloc, ~2.0 MB in Ruby objects, 3.0 MB mapped", page.texts("#tip p")[2]
    end
  end

  def test_report_of_a_real_run
    write("app.rb", <<~RUBY)
      def remember = (@kept ||= []) << ("x" * 2_000_000)
      sleep(0.05) until remember.size >= 20 && Dir["out/*.mwrap"].count { File.binread(_1).include?("periodic") } >= 7
    RUBY
    succeed(*LAUNCHER, *%w[--stack all --out out --every 0.2s], RUBY, "app.rb")
    succeed(*LAUNCHER, *%w[report out --format html -o report.html])
    browse_at("#{folder}/report.html") do |page|
      assert_equal ["app.rb:1"] * 2, [page.text(LOCATIONS), page.text("#growers .name")]
      assert_match(/\A(?:retained|growing): [~\d.]+ MB, growing by .* at app.rb:1/, page.text("#findings li"))
      page.type("#search", "remember")
      assert_operator page.text("#matches")[/([\d.]+) MB/, 1].to_f, :>=, 40
    end
  end

  private

  def browse(**data, &)
    data = EMPTY.merge(data)
    total = HELD.to_h { |key| [key, data[:rows].sum { _1[key] }] }
    browse_at(write("report.html", Mwrap::Html.render({ total: total, **data })), &)
  end

  def row(location, live_bytes, **others)
    { location: location, **HELD.to_h { [_1, 0] }, memory_bytes: live_bytes, live_bytes: live_bytes, live_blocks: 1,
      total_bytes: 9000, allocations: 3, frees: 2, peak_bytes: 0, temporary: 1, bytes_per_hour: nil, trend: nil,
      **others }
  end

  def timeline(location)
    { times: [START, START + 3_600_000], rss: [80_000_000, 90_000_000], live: [9_000_000, 14_000_000],
      growers: [{ location: location, bytes: [100, 5_000_100] }] }
  end

  def flame_row(depth) = (depth * 22) + 10

  def colour_at(page, across, depth)
    page.evaluate(<<~JS.chomp)
      (canvas => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.round(canvas.width * #{across}), -#{flame_row(depth)});
        return copy.getImageData(0, 0, 1, 1).data.join();
      })(document.querySelector("canvas"))
    JS
  end
end
