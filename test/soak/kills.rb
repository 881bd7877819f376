# frozen_string_literal: true

require "test_helper"
require "support/cluster"

# REPEAT times (default 20), a real Sidekiq job grows at 200 MB a second until it is killed at 500 MB: by the kernel,
# in a cgroup below this process's own, or else by SIGKILL. The log alone must name it, and so must the folder.
class KillsSoak < MwrapTest
  include Cluster

  LIMIT = 500_000_000
  KILLER = <<~SH.freeze
    (while [ $(awk '/VmRSS/ { print $2 }' /proc/$$/status) -lt #{LIMIT / 1024} ]; do sleep 0.01; done; kill -9 $$) &
  SH
  JOB = <<~RUBY
    require "mwrap/sidekiq"
    class ExportJob
      include Sidekiq::Job
      def perform(rows = [], began = Time.now)
        loop { rows.size * 2e6 > (Time.now - began) * 200e6 ? sleep(0.002) : rows << Array.new(500) { "r" * 4000 } }
      end
    end
    Sidekiq.configure_server do |config|
      config.server_middleware { |chain| chain.add Mwrap::Sidekiq::Tag }
      config.on(:startup) { ExportJob.perform_async }
    end
  RUBY

  def test_each_kill_is_explained
    write("jobs.rb", JOB)
    with_server("redis", "redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "") do
      await_log("redis", /ready to accept connections/i)
      with_cgroup { |cgroup| Integer(ENV.fetch("REPEAT", 20)).times { |run| assert_explained(cgroup, "out#{run}") } }
    end
  end

  private

  def assert_explained(cgroup, out)
    env = with_gem("sidekiq", "7.3.10").merge("REDIS_URL" => "unix://#{folder}/redis.sock")
    flags = ["--out", out, "--every", "5m", *(["--alarm", (LIMIT * 0.8).to_i.to_s] unless cgroup)]
    sidekiq = launched(flags, "#{env["GEM_HOME"]}/bin/sidekiq") + %w[-r ./jobs.rb -c2]
    script = "#{cgroup ? "echo $$ > #{cgroup}/cgroup.procs" : KILLER}\nexec \"$@\""
    result = run_program("sh", "-c", script, "sh", *sidekiq, env: env)
    row = JSON.parse(succeed(*LAUNCHER, "spikes", out, "--format=json").out)["rows"].first

    assert_equal 9, result.status.termsig, result.to_s
    assert_match(/ExportJob has been running.*\n.* at \S*jobs.rb:5$/, result.err)
    assert_equal ["ExportJob", "#{folder}/jobs.rb:5", false], row.values_at("tag", "location", "finished")
  end

  def with_cgroup
    cgroup = new_cgroup
    puts cgroup ? "Killed by the kernel" : "Killed by SIGKILL"
    yield cgroup
  ensure
    Dir.rmdir(cgroup) if cgroup
  end

  # Only cgroup v1 lets a group that has processes give its children a limit.
  def new_cgroup
    own = File.read("/proc/self/cgroup")[/^\d+:memory:(.*)/, 1] or return
    path = "/sys/fs/cgroup/memory#{own}/mwrap-test-#{Process.pid}"
    Dir.mkdir(path)
    { "memory.limit_in_bytes" => LIMIT, "memory.swappiness" => 0 }.each do |name, value|
      File.write("#{path}/#{name}", value)
    end
    path
  rescue SystemCallError
    nil
  end
end
