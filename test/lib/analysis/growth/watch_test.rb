# frozen_string_literal: true

require "lib/processes_helper"

$LOAD_PATH.unshift(File.join(Children::ROOT, "lib"))
require "mwrap"
require "mwrap/analysis/report/report"

# Among heavy churn and a bounded cache, the leak comes first.
class GrowthTest < ProcessesTest
  def test_puma_cluster
    with_puma do |puma|
      under_load(puma) do
        assert_leak watch(puma.pid), puma.leaky, LEAK_ENDPOINT
        text = unstalled(/growing  #{LEAK_ENDPOINT}/) { cli("report", puma.pid, "--watch", _1, "--by", "tag").out }
        assert_match(/trend  tag\n.*  #{LEAK_ENDPOINT}\n +grows most in process #{puma.leaky}, at #{LEAK_LINE}$/, text)
        assert_match(/a GC;.*gained +an hour.*`gained` is what was seen in [\d.]+ s/m, text)
        first = unstalled(method(:grew?)) { json("top", puma.pid, "--sort", "growth", "--every", _1 / 4.0) }["rows"][0]
        assert_equal ["#{folder}/#{LEAK_LINE}", LEAK_ENDPOINT, puma.leaky], first.values_at("location", "tag", "pid")
      end
    end
  end

  def test_sidekiq
    with_sidekiq { |pid| assert_leak watch(pid), pid, LEAK_JOB }
  end

  private

  def watch(pid) = unstalled(method(:grew?)) { |seconds| json("report", pid, "--watch", seconds) }
  def grew?(result) = row(result, LEAK_LINE)["bytes_per_hour"].to_i.positive?

  # A loaded machine may run no request for a third of a short watch, and then nothing has grown steadily.
  def unstalled(sign, &) = [3, 10, 30].lazy.map(&).grep(sign).first || flunk("the leak never grew")

  def assert_leak(report, pid, tag)
    first = report["rows"].first
    assert_equal ["#{folder}/#{LEAK_LINE}", "growing"], first.values_at("location", "trend"), report["rows"].first(3)
    assert_equal [pid, tag], first["grows_most"].values_at("pid", "tag")
    assert_includes 2048..first["live_bytes"], first["gained_bytes"]
    assert_operator row(report, CACHE_LINE)["live_bytes"], :>=, 3 * MB
    [CACHE_LINE, CHURN_LINE].each do |line|
      assert_operator row(report, line)["bytes_per_hour"], :<, first["bytes_per_hour"] / 2
    end
  end
end
