# frozen_string_literal: true

require "lib/views/web/web_helper"
require "support/browser"
require "yaml"

# Spikes in real servers, as each view shows them.
class SpikesInServersTest < MwrapTest
  include WebHelper

  MB = 1_000_000
  WORK = <<~RUBY
    map("/export") { run ->(_) { [200, {}, [Array.new(20) { Array.new(100_000) { Object.new } }.size.to_s]] } }
    map("/batches") { run ->(_) { 2000.times { Array.new(1000) { Object.new } } && [200, {}, ["ok"]] } }
  RUBY
  LINE = "config.ru:4"
  LOGGED = /\Amwrap: peak_mb=(\d+)\.\d allocated_mb=(\d+)\.\d seconds=[\d.]+ tag=(.*)\z/

  def test_one_request_among_busy_neighbours
    [[], %w[--sample 512k]].each do |flags|
      with_puma(rackup: WORK + MOUNT, flags: flags, gems: [with_gem("rack", "3.1.16")]) do |puma|
        under_load(puma) { %w[batches export batches].each { fetch("#{puma.address}/#{_1}").value } }
        rows = JSON.parse(succeed(*LAUNCHER, "spikes", puma.pid.to_s, "--format=json").out)["rows"]
        first, second = rows.uniq { _1["tag"] }

        assert_equal ["GET /export", LINE, true], first.values_at("tag", "location", "finished")
        assert_in_epsilon 96 * MB, first["peak_bytes"], 0.25
        assert_operator second["peak_bytes"], :<, first["peak_bytes"] / 2
        assert_other_views(puma, "#{puma.address}/ops/mwrap") if flags.empty?
      end
    end
  end

  def test_a_job_whose_memory_is_the_query_cache
    write("job.rb", <<~RUBY)
      require "mwrap"
      require "active_record"
      ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:").lease_connection.connect!
      def batch(n) = ActiveRecord::Base.lease_connection.select_all("select zeroblob(200000), \#{n}").length
      Mwrap.tag("SyncJob") { ActiveRecord::Base.cache { 100.times { batch(_1) } } }
      GC.start
    RUBY
    succeed(*LAUNCHER, *%w[--out out], RUBY, "-I#{ROOT}/lib", "job.rb", env: with_active_record)
    answer = JSON.parse(succeed(*LAUNCHER, *%w[spikes out --format=json]).out)

    assert_equal %w[SyncJob job.rb:4], answer["rows"].first.values_at("tag", "location")
    assert_in_epsilon 20 * MB, answer["rows"].first["peak_bytes"], 0.25
    assert_match(/\ASyncJob: .*query cache/, answer["notes"].first)
  end

  def test_the_middleware_logs_each_request_and_job_once
    lines = observe(<<~RUBY)
      require "mwrap/rack"
      require "mwrap/sidekiq"
      LOGGER = [].tap { |lines| lines.define_singleton_method(:info) { lines << _1 } }
      body = Struct.new(:close) { def each = yield("b" * 9_000_000) }.new
      apps = [->(_) { "a" * 3_000_000 && [200, {}, []] }, ->(_) { "a" * 3_000_000 && [200, {}, body] }, ->(_) { raise IOError }]
      apps.each do |app|
        error_from { Mwrap::Rack::Tag.new(app, logger: LOGGER).call("REQUEST_METHOD" => "GET", "PATH_INFO" => "/a").last.tap { _1.each {} }.close }
      end
      Mwrap::Sidekiq::Tag.new({ logger: LOGGER }).call(nil, { "class" => "Job\\n" }, "default") { "j" * 5_000_000 }
      report [*LOGGER]
    RUBY

    assert_equal([[3, 3, '"GET /a"'], [9, 12, '"GET /a"'], [0, 0, '"GET /a"'], [5, 5, '"Job\n"']], lines.map do |line|
      peak, allocated, tag = line.match(LOGGED).captures
      [peak.to_i, allocated.to_i, tag]
    end)
  end

  private

  def assert_other_views(puma, address)
    assert_match(%r{GET /export\n +~[\d.]+ MB at #{LINE}\n +> map}, succeed(*LAUNCHER, "spikes", puma.pid.to_s).out)
    assert_match(%r{largest spike is ~[\d.]+ MB, in GET /export}, succeed(*LAUNCHER, "top", puma.pid.to_s).out)
    assert_equal "GET /export", cells(fetch("#{address}/spikes").body, "spikes")[0][5]
    assert_equal "GET /export", JSON.parse(fetch("#{address}/spikes?format=json").body).dig("rows", 0, "tag")
    assert_alert fetch("#{address}/metrics").body
  end

  # Feeds the real samples to the documented rule.
  def assert_alert(metrics)
    rules = File.read("#{ROOT}/docs/spikes.md")[/^```yaml\n(.*?)^```/m, 1].sub("200e6", "60e6")
    series = metrics.scan(/^(mwrap_tag_\w+\{.*\}) (\d+)$/).map { |name, value| { "series" => name, "values" => value } }
    alert = { "exp_labels" => { "tag" => "GET /export" },
              "exp_annotations" => { "summary" => "GET /export needed too much memory at once" } }
    test = { "input_series" => series,
             "alert_rule_test" => [{ "eval_time" => "1m", "alertname" => "RubyMemorySpike", "exp_alerts" => [alert] }] }
    write("test.yml",
          YAML.dump({ "rule_files" => [write("rules.yml", rules)], "tests" => [test.merge("interval" => "1m")] }))
    succeed(*%w[promtool test rules test.yml])
  end
end
