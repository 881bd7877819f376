# frozen_string_literal: true

# What mwrap adds to a start: the least wall time of many runs, which take turns so that all meet the same noise.
require_relative "support"

def milliseconds(env, command)
  started = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
  system(env, *command, err: File::NULL, exception: true)
  Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond) - started
end

ruby = [RbConfig.ruby, "-e0"]
starts = {
  "`ruby -e0`" => [{}, ruby],
  "preloaded" => [Bench.preload, ruby],
  "preloaded, `sample:512k`" => [Bench.preload(["sample:512k"]), ruby],
  "`mwrap ruby -e0`" => [{}, [RbConfig.ruby, File.join(Bench::ROOT, "bin/mwrap"), *ruby]]
}
rounds = Bundler.with_unbundled_env { Array.new(60) { starts.values.map { |start| milliseconds(*start) } } }
times = rounds.transpose.map(&:min)
rows = starts.keys.zip(times).map { |name, time| [name, format("%.1f", time), format("%.2f", time / times.first)] }
Bench.table(%w[Start ms Ratio], rows)
