# frozen_string_literal: true

require_relative "web_helper"

# MwrapRack in one process.
class WebRackTest < MwrapTest
  include WebHelper

  ROUTES = %w[/ /growth /report /metrics /debug/pprof/heap /each/100000 /heap_pages].freeze

  def test_passes_lint_behind_the_documented_authentication
    write("config.ru", docs("ruby").fetch(1))
    %w[2.2.17 3.1.16].each do |version|
      statuses, links = observe_web(<<~RUBY, env: with_gem("rack", version).merge("MWRAP_PASSWORD" => "b"))
        require "rack"
        require "rack/mock"
        $LOADED_FEATURES << "base64.rb" # Rack 3.1 asks for it, and Ruby 3.4 has it only as a gem.
        module Base64; def self.decode64(text) = text.unpack1("m"); end
        def MwrapRack.new = Rack::Lint.new(super)
        site = Rack::MockRequest.new(Rack::Lint.new(Rack::Builder.new_from_string(File.read("config.ru"))))
        user = { "HTTP_AUTHORIZATION" => "Basic YTpi" }
        paths = ["", *#{ROUTES}, "/at/app.rb%3A1", "/nope", "/?pid=x"]
        statuses = { "GET" => paths, "HEAD" => paths.last(4), "POST" => paths }.map do |verb, some|
          some.map { site.request(verb, "/mwrap\#{_1}", user).status }
        end
        report([*statuses, site.get("/mwrap/").status], site.get("/mwrap/each/100000", user).body.scan(/<a href="(.*?)"/))
      RUBY
      assert_equal [[*[200] * 9, 404, 400], [200, 200, 404, 400], [405] * 11, 401], statuses
      assert_equal ["/mwrap/"], links.flatten.map { |link| link[0, 7] }.uniq
    end
  end

  def test_the_routes_of_version_two
    line, by_total, by_count, blocks, pages, count = observe_web(<<~RUBY)
      KEPT = Array.new(3) { "x" * 9_000_000 } # large
      eval("MANY = Array.new(30) { 'y' * 200_000 }", nil, "/a b/c+d.rb")
      GC.disable
      report(marked("large"), ask("/each/5000000")[1], ask("/each/5000000?sort=allocations")[1],
             %w[%2Fa+b%2Fc%2Bd.rb%3A1 /a%20b/c+d.rb:1].map { ask("/at/\#{_1}")[1] },
             ask("/heap_pages?limit=5")[1], GC.count)
    RUBY
    rows = cells(by_total, "locations")
    assert_equal([line, "/a b/c+d.rb:1"], rows.first(2).map { |row| row[5] })
    assert_in_delta 27_000_000, Integer(rows[0][6]), 5000
    assert_equal([line], cells(by_count, "locations").last(1).map { |row| row[5] })
    blocks.each { |page| assert_equal(30, cells(page, "blocks").count { |size, _| size == "200001" }) }
    assert_includes cells(pages, "statistics"), ["GC.stat(:count)", count.to_s]
    assert_equal 5, cells(pages, "pages").size
    assert_includes pages, "These are the first 5."
  end

  def test_a_buffer_that_fills_has_grown_by_its_resident_part
    line, row = observe_web(<<~RUBY)
      LOG = "l" * 40_000_000
      def work = 2000.times { LOG << ("l" * 1000) } # buffer
      rows = Array.new(5) { work && growth("since=0")["rows"] }
      report(marked("buffer"), rows.last.first)
    RUBY

    assert_equal [line, "growing"], row.values_at("location", "trend")
    assert_in_delta 8_000_000, row["growth_bytes"], 2_200_000 # A huge page may be resident before it is used.
  end

  def test_text_stays_text_and_contents_stay_out
    pages, metrics = observe_web(<<~'RUBY')
      odd = "<img src=x>\"'\\\n\xFF{{script}}"
      $0 = odd.scrub
      ask("/growth")
      Mwrap.tag(odd) { eval("KEPT = 'hunter2' * 3_000_000", nil, odd) }
      paths = ["/", "/growth", "/report", "/each/9000000", "/at/#{Mwrap::Web::Request.escape("#{odd}:1")}"]
      report(paths.map { ask(_1, "SCRIPT_NAME" => "/\"><img>") }, ask("/metrics")[1])
    RUBY
    pages.each do |status, page, _headers|
      assert_equal 200, status
      assert_predicate page, :valid_encoding?
      assert_includes page, "img src=x"
      refute_match(/<img|hunter2/, page)
    end
    assert_includes metrics, 'tag="<img src=x>\"\'\\\\\n\\\\xFF{{script}}"} 21'
    succeed("promtool", "check", "metrics", in: write("metrics", metrics))
  end

  def test_bad_requests_get_one_line
    answers = observe_web(<<~'RUBY')
      report(["/?pid=%FF%0A", "/report?by=x", "/metrics?sites=201", "/debug/pprof/heap?seconds=5", "/metrics?pid=#{Process.ppid}",
              "/growth?format=json&pid=#{Process.ppid}", "/each/#{"9" * 30}", "/\xFF"].map { ask(_1.b) } <<
             ask("/growth", "HTTP_SEC_FETCH_SITE" => "cross-site", "HTTP_SEC_FETCH_DEST" => "image"))
    RUBY
    assert_equal [400, 400, 400, 400, 404, 404, 404, 404, 403], answers.map(&:first)
    answers.each { |answer| assert_match(/\A.+\n\z/, answer[1]) }
  end

  def test_a_location_that_is_not_there_gets_a_page
    status, page = observe_web('report(ask("/at/%00%FF%<b>"))')
    assert_equal 404, status
    assert_includes page, 'There is no such location: \x00\xFF%&lt;b&gt;'
  end

  def test_looking_does_not_show
    own = observe_web(<<~RUBY)
      app = MwrapRack.new
      Mwrap.reset # Loading the gem and mounting the application do allocate.
      #{ROUTES}.each { ask(_1, app) }
      report(Mwrap.each.select { |name, *| name.match?(%r{/lib/mwrap/}) }.sum { |row| row[1] })
    RUBY
    assert_operator own, :<, 1000 # Ruby's inline caches for the line that calls Mwrap.quiet
  end

  def test_without_tracking
    write("app.rb", "#{PRELUDE}\nputs JSON.generate(#{ROUTES}.map { ask(_1) })")
    answers = JSON.parse(succeed(RUBY, "-w", "-I#{ROOT}/lib", "app.rb").tap { |result| assert_empty result.err }.out)
    assert_equal [200, 200, 503, 503, 503, 200, 200], answers.map(&:first)
    answers.each { |answer| assert_match(/Tracking is off in process \d+.*mwrap puma/, answer[1]) }
  end

  def test_a_cache_that_has_filled_drops_out_and_reloading_changes_nothing
    leak, cache, second, later, whole, files = observe_web(<<~RUBY)
      KEPT = []
      CACHE = []
      def work = 50.times do
        KEPT << ("l" * 8192) # leak
        CACHE.push("c" * 100_000).then { CACHE.shift if CACHE.size > 40 } # cache
        "g" * 500_000
      end
      growth
      work
      second = growth
      later = Array.new(30) { work && growth } + Array.new(3) { growth }
      report(marked("leak"), marked("cache"), second, later, growth("since=0"),
             Dir["mwrap-web-*/*"].map { JSON.parse(File.read(_1)).size })
    RUBY
    assert_equal cache, second.dig("rows", 0, "location")
    assert_match(/cache that was still filling/, second["notes"].join)
    assert_equal [leak], later.map { |page| page.dig("rows", 0, "location") }.uniq
    assert_equal 1, later.last(4).map { |page| page.dig("rows", 0, "since") }.uniq.size
    assert_equal([leak, cache], whole["rows"].first(2).map { |row| row["location"] })
    assert_equal [12], files
  end

  def test_readings_survive_a_bad_folder_and_bad_files
    damaged, shared, left = observe_web(<<~'RUBY')
      growth
      folder = Dir["mwrap-web-*"].first
      damaged = ["{", "[[1]]", "\xFF"].map { |text| File.write(Dir["#{folder}/*"].first, text) && growth["notes"] }
      File.unlink(*Dir["#{folder}/*"])
      File.chmod(0o777, folder)
      growth("", app = MwrapRack.new)
      KEPT = "x" * 3_000_000
      report(damaged, growth("", app), Dir.children(folder))
    RUBY
    damaged.each { |notes| assert_match(/is the first reading/, notes.join) }
    assert_in_delta 3_000_000, shared.dig("rows", 0, "growth_bytes"), 5000
    assert_match(/Readings cannot be kept/, shared["notes"].join)
    assert_empty left
  end

  def test_siblings_are_forks_and_not_whatever_shares_a_parent
    write("worker.rb", "#{PRELUDE}\nputs ask('/metrics')[1][/^mwrap_processes (.*)/, 1]")
    write("master.rb", <<~RUBY)
      #{PRELUDE}
      count = ->(app) { puts ask("/metrics", app)[1][/^mwrap_processes (.*)/, 1] }
      Process.wait(fork { [MwrapRack.new, MwrapRack.new(siblings: false)].each(&count) })
      system(#{RUBY.dump}, "worker.rb")
    RUBY
    assert_equal "2\n1\n1\n", succeed(*LAUNCHER, RUBY, "master.rb").out
  end

  def test_series_do_not_flap
    tops = observe_web(<<~RUBY)
      top = -> { 3.times { GC.start } && ask("/metrics?sites=1")[1].scan(/^mwrap_site_live_bytes.*tag="(.*)"/).join }
      kept = []
      report([["a", 10], ["b", 12], ["b", 12]].map { |tag, size| Mwrap.tag(tag) { kept << ("x" * (size << 20)) } && top.call })
    RUBY
    assert_equal %w[a a b], tops
  end
end
