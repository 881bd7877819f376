# frozen_string_literal: true

require_relative "web_helper"
require "support/browser"
require "yaml"

# A leak in real servers, beside churn and a cache, found from the page and from Prometheus.
class WebClusterTest < MwrapTest
  include WebHelper

  # The documented queries and rule, at the pace of a test.
  FASTER = { "30m" => "4s", "1h" => "8s", "2h" => "1s", "5e6" => "1e5" }.freeze
  # One sampled object in the cache can stand for 1 MiB, which is over that lowered limit.
  EXACT = %w[--objects all].freeze
  COLLECT = 'map("/collect") { run ->(_) { [200, {}, [GC.start.to_s]] } }'

  def test_puma
    with_puma(rackup: "#{MOUNT}\n#{COLLECT}", flags: EXACT, gems: [with_gem("rack", "3.1.16")]) do |puma|
      leak = ["#{folder}/#{LEAK_LINE}", LEAK_ENDPOINT, puma.leaky.to_s]
      2.times { take_baseline(puma) && drive(puma) }
      with_connections(puma) do |connections|
        connections.each { |pid, http| assert_answers_for_all(puma, pid, http, leak) }
      end
      assert_browsable "#{puma.address}/ops/mwrap", leak
      under_load(puma) { assert_prometheus_finds leak, "#{puma.address}/ops/mwrap" }
    end
  end

  def test_sidekiq
    with_sidekiq(flags: EXACT) do |pid|
      leak = ["#{folder}/#{LEAK_LINE}", LEAK_JOB, pid.to_s]
      with_serve(pid) do |address|
        fetch("#{address}/growth")
        assert_prometheus_finds leak, address
        assert_equal leak, cells(fetch("#{address}/growth").body, "growth")[0].last(3)
      end
    end
  end

  private

  # A stale word may keep what the page made. Up to Ruby 3.2, that is charged to the line where the next GC runs.
  def take_baseline(puma)
    fetch("#{puma.address}/ops/mwrap/growth")
    with_connections(puma) { |connections| connections.each_value { |http| http.get("/collect").value } }
  end

  def assert_answers_for_all(puma, pid, http, leak)
    page = http.get("/ops/mwrap/growth").body
    assert_includes page, "answered by pid #{pid}<"
    assert_equal leak, cells(page, "growth")[0].last(3)
    rows = JSON.parse(http.get("/ops/mwrap/growth?format=json").body)["rows"]
    growth, objects = rows[0].values_at("growth_bytes", "object_bytes")
    assert_in_delta 4 * CACHE_FULL * 2048, growth, 20_000 + objects, rows.first(3)
    listed = cells(http.get("/ops/mwrap").body, "workers").map { |row| Integer(row[0]) }
    assert_equal [puma.pid, *puma.workers].sort, listed
    assert_includes http.get("/ops/mwrap/report?pid=#{puma.leaky}").body, "Answered by pid #{pid}."
  end

  def assert_browsable(address, leak)
    Browser.use(RUBY, ENVIRONMENT.merge(with_gem("ferrum", "0.17.1"))) do |page|
      page.visit("#{address}/growth")
      assert_equal leak, page.texts("#growth tbody tr:first-child td").last(3)
      colours = Array.new(2) { page.click("#theme") || page.evaluate("getComputedStyle(document.body).color") }
      refute_equal(*colours)
      page.visit(address)
      growing = page.texts("#findings li").grep(/growing by/)
      assert_match(/#{LEAK_LINE}.*under #{leak[1]}, in process #{leak[2]}/m, growing.first)
      assert_empty page.problems
    end
  end

  def assert_prometheus_finds(leak, address)
    with_prometheus(URI(address)) do |ask|
      queries = docs("promql").map { |query| "query?#{URI.encode_www_form(query: "sort_desc(#{faster(query)})")}" }
      firing = eventually("an alert") { ask["alerts"]["alerts"].group_by { |alert| alert["state"] }["firing"] }
      assert_equal [leak.first(2)], firing.map { |alert| alert["labels"].values_at("location", "tag") }.uniq
      first = ->(query) { ask[query].dig("result", 0, "metric")&.values_at("location", "tag", "pid") }
      # In windows of seconds, what counts as survivors follows the machine's load.
      queries.values_at(0, -1).each { |query| assert eventually("the leak's coming first") { first[query] == leak } }
    end
  end

  def faster(text) = text.gsub(Regexp.union(FASTER.keys), FASTER)

  def with_prometheus(target)
    configure_prometheus(target)
    with_server("prometheus", *%w[prometheus --config.file=prometheus.yml --storage.tsdb.path=data
                                  --web.listen-address=127.0.0.1:0]) do
      address = await_log("prometheus", /Listening on.*ready to receive|ready to receive.*Listening on/m)
      address = address[/"Listening on" address=(\S+)/, 1]
      yield ->(call) { JSON.parse(fetch("http://#{address}/api/v1/#{call}").body).fetch("data") }
    end
  end

  def configure_prometheus(target)
    scrape, rules = docs("yaml")
    succeed("promtool", "check", "rules", write("documented.yml", rules))
    config = YAML.safe_load(scrape)
    config["scrape_configs"][0].merge!("scrape_interval" => "1800ms", "scrape_timeout" => "1800ms",
                                       "metrics_path" => "#{target.path}/metrics",
                                       "static_configs" => [{ "targets" => ["127.0.0.1:#{target.port}"] }])
    write("prometheus.yml", YAML.dump(config.merge("global" => { "evaluation_interval" => "500ms" },
                                                   "rule_files" => [write("rules.yml", faster(rules))])))
  end
end
