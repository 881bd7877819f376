# frozen_string_literal: true

# The applications that Cluster runs. Each does three kinds of work: heavy churn, a bounded cache,
# and 2 kB kept for ever.
module ClusterWork
  WORK = <<~RUBY
    KEPT = []
    CACHE = {}
    CACHE_KEYS = (0...100).to_a
    def churn = 20.times.sum { ("c" * 20_000).size }
    def cache = CACHE[CACHE_KEYS.rotate!.first] = "b" * 30_000
    def leak = KEPT << ("l" * 2048)
  RUBY
  CHURN_LINE, CACHE_LINE, LEAK_LINE = %w[churn cache leak].map do |name|
    "work.rb:#{WORK.lines.index { |line| line.start_with?("def #{name}") } + 1}"
  end
  LEAK_ENDPOINT = "GET /leak"
  LEAK_JOB = "LeakJob"
  CACHE_FULL = 100

  RACKUP = <<~'RUBY'
    require "mwrap/rack"
    require_relative "work"
    use Mwrap::Rack::Tag
    %s
    run(lambda do |env|
      work = env["PATH_INFO"][/\A\/(churn|cache|leak)\z/, 1]
      send(work) if work
      [200, {}, [Process.pid.to_s]]
    end)
  RUBY

  JOBS = <<~RUBY.freeze
    require "mwrap/sidekiq"
    require_relative "work"
    JOBS = { ChurnJob: :churn, CacheJob: :cache, LeakJob: :leak }.map do |name, work|
      Object.const_set(name, Class.new { include(Sidekiq::Job).define_method(:perform) { send(work) } })
    end
    Sidekiq.configure_server do |config|
      config.logger.level = Logger::WARN
      config.server_middleware { |chain| chain.add Mwrap::Sidekiq::Tag }
      config.on(:startup) do
        Thread.new do
          (1..).each do |round|
            JOBS.each(&:perform_async)
            sleep 0.002 until Sidekiq.redis { |redis| redis.llen("queue:default") }.zero?
            warn "warm" if round == #{CACHE_FULL + 5}
            sleep 0.01 if round > #{CACHE_FULL}
          end
        end
      end
    end
  RUBY
end
