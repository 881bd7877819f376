# frozen_string_literal: true

# What mwrap adds to a start: the least wall time of many runs.
require_relative "support"

def milliseconds(env, command, runs)
  Array.new(runs) do
    started = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
    system(env, *command, err: File::NULL, exception: true)
    Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond) - started
  end.min
end

ruby = [RbConfig.ruby, "-e0"]
preload = Bench.preload
pairs = {
  "`true`, preloaded" => [%w[true], preload, %w[true], 200],
  "`ruby -e0`, preloaded" => [ruby, preload, ruby, 20],
  "`mwrap ruby -e0`" => [ruby, {}, [RbConfig.ruby, File.join(Bench::ROOT, "bin/mwrap"), *ruby], 20]
}
rows = Bundler.with_unbundled_env do
  pairs.map do |name, (bare, env, command, runs)|
    before = milliseconds({}, bare, runs)
    [name, format("%.1f", before), format("%.1f", milliseconds(env, command, runs) - before)]
  end
end
Bench.table(["Start", "bare, ms", "added, ms"], rows)
