# frozen_string_literal: true

require "net/http"
require_relative "cluster_work"

# Real servers under the launcher, on loopback: a Puma cluster and a Sidekiq. Include it in a MwrapTest.
module Cluster
  include ClusterWork

  # `leaky` is the worker to which `drive` sends most of the requests that leak.
  Puma = Struct.new(:pid, :workers, :address) do
    def leaky = workers.last
  end

  private

  # Two workers, with preload_app!. `rackup` goes into config.ru, and `flags` to the launcher.
  # Gems from with_gem go in `gems`, as in gems: [with_gem("rack", "3.1.16")].
  def with_puma(rackup: "", flags: [], gems: [])
    write("work.rb", WORK)
    write("config.ru", format(RACKUP, rackup))
    write("puma.rb", "workers 2\nthreads 4, 4\npreload_app!\nbind 'tcp://127.0.0.1:0'\npersistent_timeout 300\n")
    env = with_gem("puma", "6.6.1")
    env = env.merge("GEM_PATH" => [env, *gems].map { |gem| gem["GEM_HOME"] }.join(":")) if gems.any?
    with_server("puma", *launched(flags, "#{env["GEM_HOME"]}/bin/puma"), "-C", "puma.rb", env: env) do |pid|
      log = await_log("puma", /booted.*booted/m)
      yield Puma.new(pid, log.scan(/PID: (\d+)\) booted/).flatten.map(&:to_i).sort, log[%r{http://127\.0\.0\.1:\d+}])
    end
  end

  # Yields the pid of a Sidekiq whose cache is full, and which keeps itself busy.
  def with_sidekiq(flags: [])
    write("work.rb", WORK)
    write("jobs.rb", JOBS)
    env = with_gem("sidekiq", "7.3.10").merge("REDIS_URL" => "unix://#{folder}/redis.sock")
    with_server("redis", "redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "") do
      await_log("redis", /ready to accept connections/i)
      sidekiq = launched(flags, "#{env["GEM_HOME"]}/bin/sidekiq")
      with_server("sidekiq", *sidekiq, *%w[-r ./jobs.rb -c2], env: env) do |pid|
        await_log("sidekiq", /^warm$/)
        yield pid
      end
    end
  end

  # In each round both workers churn and cache, and the leaky one leaks four times to the other's once.
  def drive(puma, rounds = CACHE_FULL)
    with_connections(puma) { |connections| rounds.times { drive_round(puma, connections) } }
  end

  # Fills the caches, and then keeps the requests coming for the length of the block.
  def under_load(puma)
    drive(puma)
    done = false
    driver = Thread.new do
      with_connections(puma) { |connections| drive_round(puma, connections) && sleep(0.02) until done }
    end
    yield
  ensure
    done = true
    driver&.join
  end

  def drive_round(puma, connections)
    connections.each do |pid, http|
      ["/churn", "/cache", *(["/leak"] * (pid == puma.leaky ? 4 : 1))].each { |path| http.get(path).value }
    end
  end

  # A connection that is kept alive stays with its worker.
  def with_connections(puma)
    connections = {}
    until connections.size == puma.workers.size
      http = Net::HTTP.start("127.0.0.1", URI(puma.address).port, nil, keep_alive_timeout: 300)
      http.finish unless (connections[Integer(http.get("/").body)] ||= http).equal?(http)
    end
    yield connections
  ensure
    connections.each_value(&:finish)
  end

  def launched(flags, script) = [*Children::LAUNCHER, *flags, "--", Children::RUBY, script]

  # Runs a server for the length of the block, which gets its pid. It logs to NAME.log.
  def with_server(name, *command, env: {})
    pid = spawn(Children::ENVIRONMENT.merge(env), *command,
                chdir: folder, unsetenv_others: true, pgroup: true, in: File::NULL,
                %i[out err] => ["#{folder}/#{name}.log", "w"])
    yield pid
  ensure
    Process.kill(:TERM, pid) && wait_for(pid) if pid
  end

  def await_log(name, pattern)
    log = ""
    2400.times { (log = File.read("#{folder}/#{name}.log")).match?(pattern) ? (return log) : sleep(0.05) }
    flunk "#{name} never logged #{pattern.inspect}:\n#{log}"
  end
end
