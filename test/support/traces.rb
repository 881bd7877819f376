# frozen_string_literal: true

require "test_helper"

# Recording traces, and replaying them.
module TraceHelper
  VERSION_1 = File.join(Children::ROOT, "test/fixtures/traces/version-1.mwtrace")
  REPLAYER = File.join(Children::ROOT, "lib/mwrap/mwrap_replay.so")
  ONCE = %w[--allocator glibc --repeats 1].freeze

  private

  def traced(*arguments) = [fixture("traced.c"), *arguments.map(&:to_s)]
  def traces = Dir.glob("#{folder}/traces/*.mwtrace")

  def record(command, options = nil, preload: nil, **limits)
    FileUtils.rm_rf("#{folder}/traces")
    env = { "LD_PRELOAD" => [Children::LIBRARY, *preload].join(":"), "MWRAP" => ["trace:traces", *options].join(",") }
    run_program(*command, env: env, **limits)
  end

  def replay(path = "traces", flags = ONCE, **options)
    JSON.parse(succeed(*Children::LAUNCHER, "replay", path, "--format", "json", *flags, **options).out)
  end

  # The replayer's own count of a trace, which costs no Ruby.
  def survey(path = traces.first)
    succeed(REPLAYER, path, (1 << 32).to_s).out.lines.to_h(&:split).transform_values(&:to_i)
  end

  def assert_refused(pattern, *arguments)
    result = mwrap("replay", *arguments)

    assert_equal [2, ""], [result.status.exitstatus, result.out], result.to_s
    assert_one_line pattern, result.err
  end
end
