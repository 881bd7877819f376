# frozen_string_literal: true

# What it costs the request loop to be asked for a snapshot each second, as `mwrap top` does.
# "slower by" needs a quiet machine and more rounds, as with ROUNDS=5 SCALE=16.
require_relative "support"

$LOAD_PATH.unshift(File.join(Bench::ROOT, "lib"))
require "mwrap"
require "mwrap/views/top/top"

ROUNDS = Integer(ENV.fetch("ROUNDS", 1))
WORKLOAD = Bench.workload("requests").freeze
ENV["SCALE"] ||= "8"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

# Seconds on a CPU, of the threads that mwrap names as its own.
def own_cpu(pid)
  own = Dir["/proc/#{pid}/task/*"].select { |task| File.read("#{task}/comm").start_with?("mwrap") }
  own.sum { |task| File.read("#{task}/schedstat").to_i } / 1e9
rescue SystemCallError
  0.0
end

# Seconds for which the main thread was neither on a CPU nor waiting for one. The loop never sleeps, so
# these are its pauses.
def paused(pid, elapsed)
  elapsed - (File.read("/proc/#{pid}/task/#{pid}/schedstat").split.first(2).sum(&:to_i) / 1e9)
rescue SystemCallError
  nil
end

def launch
  spawn(Bundler.unbundled_env.merge(ENV.slice("SCALE")), RbConfig.ruby, "#{Bench::ROOT}/bin/mwrap",
        "--", RbConfig.ruby, "-rmwrap", *WORKLOAD, unsetenv_others: true)
end

# Returns the run's seconds, and the shares of it that mwrap's threads and the pauses took.
def run(monitor_for)
  start = now
  pid = launch
  waiter = Process.detach(pid)
  monitor = monitor_for.call(pid)
  readings = []
  until waiter.join(1)
    monitor&.poll&.each(&:join)
    readings << [now, own_cpu(pid), paused(pid, now - start)]
  end
  check(waiter.value, monitor)
  [now - start, *shares(readings)]
end

def check(status, monitor)
  abort "the workload failed" unless status.success?
  abort "the workload never answered" if monitor && monitor.answering.empty?
end

# The first readings are of the start, and the last may be of the exit.
def shares(readings)
  abort "the run was too short. Raise SCALE." if readings.size < 5
  span, *parts = readings[-2].zip(readings[1]).map { |last, first| last - first }
  parts.map { |seconds| seconds / span }
end

monitors = { "not polled" => ->(_) {}, "not polled, again" => ->(_) {},
             "polled" => ->(pid) { Mwrap::Top::Monitor.new(pid) },
             "polled, with growth" => ->(pid) { Mwrap::Top::Monitor.new(pid).tap(&:measure_growth) } }
runs = Array.new(ROUNDS) { monitors.values.map { |monitor_for| run(monitor_for) } }
figures = runs.transpose.map { |rounds| rounds.transpose.map { |values| Bench.median(values) } }
rows = monitors.keys.zip(figures).map do |name, (seconds, *parts)|
  [name, format("%.2f", seconds), format("%+.1f%%", 100 * ((seconds / figures[0][0]) - 1)),
   *parts.map { |share| format("%.2f%%", 100 * share) }]
end
Bench.table(["Request loop", "seconds", "slower by", "CPU of mwrap's threads", "main thread paused"], rows)
