# frozen_string_literal: true

# The RSS of a Puma worker on jemalloc, after it has served a path many times. The application is one of Rails that is
# ready for production, and whose Gemfile requires mwrap/auto.
#
#   ruby bench/worker.rb APPLICATION PATH
require "net/http"
require_relative "support"
require_relative "../lib/mwrap/support/procfs"

REQUESTS = 2000
RUNS = 6
SETTINGS = { "bare" => nil, "`MWRAP=sample:512k`" => "sample:512k", "`MWRAP=1`" => "1" }.freeze
PUMA = %W[#{RbConfig.ruby} -S bundle exec puma --workers 1 --preload --bind tcp://127.0.0.1:0].freeze

def worker_rss(log, path)
  start = log.each_line.slice_after(/Worker 0 .*booted/).first.to_a.join
  worker = start[/Worker 0 \(PID: (\d+)/, 1] or abort "Puma did not start:\n#{start}"
  Thread.new { log.read }
  Net::HTTP.start("127.0.0.1", start[/127\.0\.0\.1:(\d+)/, 1], nil) { |http| REQUESTS.times { http.get(path).value } }
  Mwrap::Procfs.rss(worker)
end

def megabytes(application, path, setting)
  env = { "RAILS_ENV" => "production", "LD_PRELOAD" => "libjemalloc.so.2", "MWRAP" => setting }
  log, writer = IO.pipe
  pid = Bundler.with_unbundled_env { spawn(env, *PUMA, chdir: application, %i[out err] => writer) }
  writer.close
  worker_rss(log, path) / 1e6
ensure
  Process.wait(pid) if pid && Process.kill(:TERM, pid)
end

abort "Usage: ruby bench/worker.rb APPLICATION PATH" unless ARGV.size == 2

runs = Array.new(RUNS) { SETTINGS.values.map { |setting| megabytes(*ARGV, setting) } }.transpose
rows = SETTINGS.keys.zip(runs).map do |name, sizes|
  [name, *[Bench.median(sizes), *sizes.minmax].map { |size| format("%.1f", size) },
   format("%.3f", Bench.median(sizes) / Bench.median(runs.first))]
end
Bench.table(["Tracking", "Median, MB", "Least", "Most", "Ratio"], rows)
