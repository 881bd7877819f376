# frozen_string_literal: true

require "test_helper"
require "net/http"

# A Puma cluster on loopback, under load, with its workers being replaced. Run it with `rake soak`.
class PumaSoak < MwrapTest
  SECONDS = Float(ENV.fetch("MINUTES", 10)) * 60
  SECONDS_PER_ROUND = 10
  APP = <<~'RUBY'
    require "erb"
    require "json"
    require "mwrap"
    require "zlib"
    run(lambda do |env|
      next [200, {}, [JSON.generate(Mwrap.stats)]] if env["PATH_INFO"] == "/stats"

      rows = JSON.parse(JSON.generate(Array.new(50) { |n| { "id" => n, "text" => "row #{n} " * rand(200) } }))
      [200, {}, [Zlib.gzip(ERB.new("<% rows.each do |row| %><%= row %><% end %>").result(binding))]]
    end)
  RUBY

  def test_no_crash_and_flat_bookkeeping
    with_cluster do |master|
      sizes = Array.new((SECONDS / SECONDS_PER_ROUND).ceil) { |round| load_round(master, round) }
      early, late = sizes.drop(1).each_slice((sizes.size / 2.0).ceil).map(&:max)
      puts "#{@requests} requests, #{File.read("#{folder}/log").scan("booted").size} workers; " \
           "the ledger's largest size in each half: #{early} and #{late} bytes"

      assert_operator late, :<, early + 1_000_000
    end
    refute_match(/\[BUG\]|mwrap: |Error/, File.read("#{folder}/log"))
  end

  private

  def with_cluster
    write("config.ru", APP)
    env = ENVIRONMENT.merge(with_gem("puma", "6.6.1"))
    master = spawn(env, *LAUNCHER, RUBY, "#{env["GEM_HOME"]}/bin/puma", *%w[-w2 -t4:4 --preload -b tcp://127.0.0.1:0],
                   chdir: folder, unsetenv_others: true, %i[out err] => ["#{folder}/log", "w"])
    300.times { File.read("#{folder}/log").scan("booted").size < 2 ? sleep(0.1) : break }
    @address = File.read("#{folder}/log")[%r{http://127\.0\.0\.1:\d+}]
    yield master
  ensure
    Process.kill(:TERM, master) && Process.wait(master) if master
  end

  # One worker lives throughout. Another is added and retired every half minute.
  def load_round(master, round)
    Process.kill(%i[TTOU TTIN][round % 3], master) if round % 3 < 2
    report = succeed("wrk", "-t1", "-c8", "-d#{SECONDS_PER_ROUND}s", "-H", "Connection: close", @address).out

    refute_match(/Non-2xx|Socket errors/, report)
    @requests = @requests.to_i + Integer(report[/(\d+) requests in/, 1])
    Array.new(8) { JSON.parse(Net::HTTP.get(URI("#{@address}/stats"))).fetch("bookkeeping_bytes") }.max
  end
end
