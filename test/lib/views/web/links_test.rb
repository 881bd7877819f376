# frozen_string_literal: true

require_relative "web_helper"

# The links of MwrapRack in a Puma cluster, where any worker may get the next request.
class WebLinksTest < MwrapTest
  include WebHelper

  # Two lines whose blocks are made in a gem, one of them under two tags, and a native thread's block.
  KEEPING = <<~'RUBY'
    eval("def from_gem(size) = 'x' * size", TOPLEVEL_BINDING, "/gems/maker-1.0/maker.rb")
    $kept = [from_gem(13_000_000)]
    $kept += [["a", 7_000_000], ["b", 5_000_000]].map { |tag, size| Mwrap.tag(tag) { from_gem(size) } }
    $kept << eval("'y' * 3_000_000", nil, "/a b/c+d\xFF.rb")
    require "fiddle"
    start = Fiddle::Function.new(Fiddle::Handle::DEFAULT["pthread_create"], [Fiddle::TYPE_VOIDP] * 4, Fiddle::TYPE_INT)
    start.call(Fiddle::Pointer.malloc(8), nil, Fiddle::Handle::DEFAULT["strdup"], $text = "z" * 2_000_000)
  RUBY
  MOUNTED = "/ops/mwrap"

  # Sampling keeps the pages few, and their snapshots small. A row of objects alone has no page once they are freed.
  def test_every_link_works_whichever_worker_answers
    with_workers(%w[--sample 2m --objects off]) { |_, *workers| crawl(workers) }
  end

  def test_links_lead_to_what_their_rows_showed
    with_workers(%w[--stack all]) do |pid, first, second|
      assert_rows_match_their_pages first, second, pid
      assert_native_rows_match_their_pages first, second
      assert_sorting_stays pid, first, second
      assert_way_back pid, second
    end
  end

  private

  # Yields the first worker's pid, and a connection to each worker.
  def with_workers(flags)
    with_puma(rackup: "#{KEEPING}\n#{MOUNT}", flags: flags, gems: [with_gem("rack", "3.1.16")]) do |puma|
      with_connections(puma) { |connections| yield connections.keys.first, *connections.values }
    end
  end

  def get(http, target) = http.get(target).tap { |answer| assert_equal "200", answer.code, target }.body
  def links(html) = html.scan(/<a href="(.*?)"/).flatten.map { |link| link.gsub("&amp;", "&") }
  def rows(html, id) = cells(html, id).zip(html[/<section id="#{id}">.*/m].scan(%r{<tr><td.*?</tr>}m))
  def blocks_link(row) = links(row).grep(%r{/at/}).fetch(0)
  def bytes_at(http, target) = cells(get(http, target), "blocks").sum { |row| Integer(row[0]) }

  # A link is followed on the worker that did not make it. Each visit to /growth adds a baseline, so those are one link.
  def crawl(workers)
    queue = ["/each/1000000?limit=9", "/?by=app"].map { |path| [MOUNTED + path, 0] }
    seen = Set.new
    queue.each do |target, worker|
      page = get(workers[worker], target)
      next if target.include?("/report") # Its links are made by its script.

      links(page).each { |link| queue << [link, 1 - worker] if seen.add?(link.sub(/since=\d+/, "since")) }
    end
    assert_operator seen.size, :>, 100
  end

  def assert_rows_match_their_pages(*workers, pid)
    %w[line app gem].each do |by|
      rows(get(workers[0], "#{MOUNTED}/?by=#{by}&pid=#{pid}"), "sites").first(5).each do |texts, row|
        megabytes = Float(texts[1][/\A([\d.]+) MB/, 1] || 0)
        workers.each { |http| assert_in_delta megabytes, bytes_at(http, blocks_link(row)) / 1e6, 0.2, row }
      end
    end
  end

  def assert_native_rows_match_their_pages(maker, other)
    native = rows(get(maker, "#{MOUNTED}/each/0"), "locations").select { |texts, _| texts[5].end_with?("]") }
    named, unnamed = native.partition { |texts, _| texts[5].match?(/\(\w+\+/) }
    [*named.first(4), *unnamed.first(2)].each { |_, row| get(other, blocks_link(row)) }
    copy = blocks_link(named.find { |texts, _| texts[5].include?("strdup") }.last)
    [maker, other].each { |http| assert_in_delta 2_000_000, bytes_at(http, copy), 5000 }
  end

  def assert_sorting_stays(pid, maker, other)
    page = get(other, links(get(maker, "#{MOUNTED}/each/1000?limit=3")).grep(/sort=live_bytes/).fetch(0))
    assert_includes page, "<h2>Pid #{pid}</h2>"
    assert_equal 3, cells(page, "locations").size
  end

  def assert_way_back(ended, http)
    Process.kill(:KILL, ended)
    eventually("the worker's end") { !File.exist?("/proc/#{ended}") }
    %w[/ /growth /report /each/1 /at/a.rb%3A1 /heap_pages].each do |path|
      answer = http.get("#{MOUNTED}#{path}?pid=#{ended}")
      assert_equal ["404", [], true],
                   [answer.code, links(answer.body).grep(/pid=/), links(answer.body).include?("#{MOUNTED}/")]
      assert_includes answer.body, "Process #{ended} has ended"
    end
  end
end
