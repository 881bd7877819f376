# frozen_string_literal: true

require "test_helper"
require "support/listening"

# Copy-on-write, and the container's own figure.
class MemorySharingTest < MwrapTest
  include Listening

  MB = 1_000_000
  FORKS = <<~RUBY
    READ = Array.new(300) { "r" * 100_000 }
    WRITTEN = Array.new(300) { "w" * 100_000 }
    GC.start
    done = IO.pipe
    fork { WRITTEN.each { _1.tr!("w", "x") } && ($own = "o" * 20_000_000) && done.last.syswrite(".") && sleep }
    spawn("sleep", "100")
    done.first.read(1)
    puts "ready"
    sleep
  RUBY

  def test_a_workers_pages_by_part_and_the_lines_on_those_that_it_copied
    listening(FORKS) do |pid|
      answer = JSON.parse(succeed(*LAUNCHER, "memory", pid.to_s, "--format=json").out)
      master, worker = answer["processes"].sort_by { _1["pid"] == pid ? 0 : 1 }
      sharing = worker["sharing"]
      text = succeed(*LAUNCHER, "memory", pid.to_s).out

      assert_equal [nil, [], pid], [*master["sharing"].values_at("parent", "lines"), sharing["parent"]]
      assert_in_epsilon private_bytes(worker["pid"]), sharing["private"], 0.1
      assert_equal worker["rss"], sharing["private"] + sharing["shared"]
      assert_in_delta 33 * MB, sharing.dig("parts", "malloc", "shared"), 5 * MB
      assert_equal "app.rb:3", sharing.dig("lines", 0, "location")
      assert_in_epsilon 30 * MB, sharing["lines"].sum { _1["copied_bytes"] }, 0.1
      assert_match(/has copied ~30.\d MB .* app.rb:3.*Process.warmup.*not tracked.*sleep 100/m, text)
    end
  end

  def test_the_container_under_either_cgroup
    { "" => %w[memory.max memory.current anon file],
      "memory/" => %w[memory.limit_in_bytes memory.usage_in_bytes total_rss total_cache] }
      .each do |place, (limit, usage, anonymous, cache)|
      FileUtils.rm_rf("#{folder}/cgroup")
      write("cgroup/#{place}#{limit}", "900000000\n")
      write("cgroup/#{place}#{usage}", "500000000\n")
      write("cgroup/#{place}memory.stat", "#{anonymous} 300000000\n#{cache} 190000000\n")
      wrapper = ["unshare", "-rm", "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh"]
      text = listening("puts 'ready'; sleep", wrapper: wrapper) { |pid| succeed(*LAUNCHER, "memory", pid.to_s).out }

      assert_match(/uses 500.0 MB of its 900.0 MB: 300.0 MB for its processes.*190.0 MB of page cache.*10.0 MB in the/,
                   text)
    end
  end

  private

  def private_bytes(pid) = File.read("/proc/#{pid}/smaps_rollup").scan(/^Private_\w+: +(\d+)/).sum { _1[0].to_i } * 1024
end
