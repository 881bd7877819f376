# frozen_string_literal: true

# What must hold wherever mwrap cannot work. `ruby` is the command of such a Ruby, and `mwrap` the gem's executable.
module Unsupported
  CALLS = File.join(Children::ROOT, "test/fixtures/untracked_calls.rb")

  private

  def imitating(build) = { "IMITATE" => build, "RUBYOPT" => "-r#{Children::ROOT}/test/fixtures/imitate_platform.rb" }
  def reason(name) = "tracking is off: it needs CRuby on 64-bit Linux with glibc, and this is #{name}."

  def assert_does_nothing(name, ruby, mwrap, env)
    expected = succeed(Children::RUBY, "-I#{Children::ROOT}/lib", CALLS).out
    said = "mwrap: #{reason(name)}\n"

    assert_equal [expected, ""], succeed(*ruby, CALLS, env: env).to_a.first(2)
    assert_equal ["1", said], succeed(*ruby, "-e", "require 'mwrap/auto'; print 1", env: env.merge("MWRAP" => "1"))
      .to_a.first(2)
    assert_equal ["", said, 2], outcome(run_program(*ruby, mwrap, "diagnose", "1", env: env))
    script = 'echo "${LD_PRELOAD-none}"; exit 3'
    assert_equal ["none\n", said, 3],
                 outcome(run_program(*ruby, mwrap, *%w[--sample 512k --out out /bin/sh -c], script, env: env))
    refute_path_exists "#{folder}/out"
    assert_calls_raise(name, ruby, env)
  end

  def assert_calls_raise(name, ruby, env)
    calls = ["start", "stats", "snapshot", "leaks", "memory", "check { 1 }", "measure { 1 }"].map { "Mwrap.#{_1}" }
    calls += ["Mwrap::Heap.why(String)", 'Mwrap::Heap.dump("heap.json")', "Mwrap::Snapshot.load(ARGV[0])"]
    write("app.rb", "require 'mwrap'\n#{calls.map { "begin; #{_1}; rescue Mwrap::Error => e; puts e; end\n" }.join}")
    snapshot = "#{Children::ROOT}/test/fixtures/snapshots/version-1-objects.mwrap"

    assert_equal [reason(name)] * calls.size, succeed(*ruby, "app.rb", snapshot, env: env).out.lines(chomp: true)
  end

  def outcome(result) = [result.out, result.err, result.status.exitstatus]
end
