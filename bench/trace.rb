# frozen_string_literal: true

# What a trace costs, how fast it replays, and how well a replay predicts real runs.
#   RUNS=3  PARTS=cost,prediction
require "json"
require "open3"
require_relative "support"

module Bench
  # The figures behind docs/allocators.md.
  class Trace
    RUNS = Integer(ENV.fetch("RUNS", 3))
    FOLDER = File.join(SCRATCH, "traces")
    REQUESTS = [RbConfig.ruby, *Bench.workload("requests")].freeze
    FRAGMENTING = [RbConfig.ruby, File.join(__dir__, "trace/fragmenting.rb")].freeze

    def cost
      bare, recording = least_cpu_bare_and_recording
      calls, bytes, path = replay("--allocator=glibc", "--repeats=1").values_at("calls", "file_bytes", "trace")
      Bench.table(["calls", "bytes a call", "bare, s", "recording", "replay, million calls a second"],
                  [[calls, format("%.2f", bytes.fdiv(calls)), format("%.2f", bare), format("%.2f×", recording / bare),
                    format("%.1f", calls / replay_seconds(path, calls) / 1e6)]])
    end

    def prediction
      record(FRAGMENTING)
      rows = replay("--repeats=#{RUNS}").fetch("allocators").map do |allocator|
        [allocator["name"], *real_run(allocator), allocator["peak_rss_bytes"]]
      end
      Bench.table(["Allocator", "real peak RSS, MB", "its malloc part", "replay", "error"],
                  rows.sort_by { |row| row[1] }.map { |row| compared(*row) })
      puts "The ranking is #{rows.sort_by { |row| row[1] } == rows.sort_by(&:last) ? "the same" : "not the same"}.", ""
    end

    private

    def run(*command)
      output, errors, status = Open3.capture3(*command)
      status.success? ? output : abort(errors)
    end

    def cpu
      before = Process.times
      yield
      Process.times.then { |after| after.cutime + after.cstime - before.cutime - before.cstime }
    end

    def least_cpu_bare_and_recording
      Array.new(RUNS) { [cpu { run(*REQUESTS) }, cpu { record(REQUESTS) }] }.transpose.map(&:min)
    end

    def record(command)
      FileUtils.rm_rf(FOLDER)
      run(Bench.preload("trace:#{FOLDER}"), *command)
    end

    def replay(*flags) = JSON.parse(run(RbConfig.ruby, "#{ROOT}/bin/mwrap", "replay", FOLDER, "--format=json", *flags))

    # The whole process on glibc: reading, decoding, the calls, and touching the blocks.
    def replay_seconds(path, calls)
      command = ["#{ROOT}/lib/mwrap/mwrap_replay.so", path, *[1 << 32, 1 << 32, calls].map(&:to_s)]
      Array.new(2 * RUNS) { cpu { run(*command) } }.min
    end

    # The median run's peak RSS and its malloc part, with no mwrap in the process.
    def real_run(allocator)
      env = allocator["settings"].merge("LD_PRELOAD" => (allocator["library"] unless allocator["name"][/glibc/]))
      peak, other = Array.new(RUNS) { run(env, *FRAGMENTING).split.map(&:to_i) }.sort.fetch(RUNS / 2)
      [peak, peak - other]
    end

    def compared(name, peak, part, predicted)
      [name, *[peak, part, predicted].map { |bytes| format("%.1f", bytes / 1e6) },
       format("%+.1f%%", 100 * (predicted.fdiv(part) - 1))]
    end
  end
end

puts RUBY_DESCRIPTION, ""
Bundler.with_unbundled_env do
  ENV["SCALE"] ||= "2"
  ENV.fetch("PARTS", "cost,prediction").split(",").each { |part| Bench::Trace.new.public_send(part) }
end
