# frozen_string_literal: true

require "rbconfig"
require "tempfile"

# Running programs, with and without mwrap.
module Children
  ROOT = File.expand_path("../..", __dir__)
  LIBRARY = File.join(ROOT, "lib/mwrap/mwrap.so")
  LAUNCHER = [RbConfig.ruby, File.join(ROOT, "bin/mwrap")].freeze
  RUBY = RbConfig.ruby
  PRELOAD = { "LD_PRELOAD" => LIBRARY }.freeze
  PORTABLE = { "MWRAP" => "locate:portable" }.freeze
  ENVIRONMENT = Bundler.unbundled_env.except("MWRAP", "MWRAP_LAUNCH", "LD_PRELOAD", "RUBYOPT", "RUBYLIB")
                       .merge("LC_ALL" => "C.UTF-8").freeze
  SECONDS_BEFORE_HUNG = ENV["SCALE"] == "soak" ? 3600 : 120

  Result = Struct.new(:out, :err, :status, :pid) do
    def to_s = "#{status}\nstdout:\n#{out[0, 4000]}\nstderr:\n#{err[0, 4000]}"
  end

  private

  def run_program(*command, env: {}, **options)
    Tempfile.create do |out|
      Tempfile.create do |err|
        pid = spawn(ENVIRONMENT.merge(env), [command.first] * 2, *command.drop(1),
                    in: File::NULL, out: out, err: err, chdir: folder, unsetenv_others: true, pgroup: true, **options)
        status = wait_for(pid)
        Result.new(*[out, err].map { |file| File.read(file, encoding: "UTF-8") }, status, pid)
      end
    end
  end

  def seconds_before_hung = SECONDS_BEFORE_HUNG

  def wait_for(pid)
    waiter = Process.detach(pid)
    return waiter.value if waiter.join(seconds_before_hung)

    Process.kill(:KILL, -pid)
    flunk "process #{pid} hung"
  end

  def succeed(...)
    run_program(...).tap { |result| assert_predicate result.status, :success?, result.to_s.scrub }
  end

  def mwrap(*arguments, **options)
    run_program(*LAUNCHER, *arguments, **options)
  end

  # Runs the source as app.rb under the preload, with child.rb's helpers, and returns what it reports.
  def observe(source, flags: [], env: {}, **options)
    write("app.rb", source)
    result = succeed(RUBY, *flags, "-r#{__dir__}/child.rb", "app.rb", env: PRELOAD.merge(env), **options)
    assert_empty result.err
    Marshal.load(result.out) # rubocop:disable Security/MarshalLoad
  end

  # The program must print the same and end the same with mwrap as without. Returns the run with mwrap.
  # `ending` is how it must end without: an exit status, a signal's name, or a list of those.
  def assert_unchanged(*command, ending: 0, env: {}, **options)
    bare = run_program(*command, env: env, **options)
    assert_includes Array(ending), bare.status.exitstatus || Signal.signame(bare.status.termsig),
                    "Without mwrap: #{bare.to_s.scrub}"
    preload = [LIBRARY, *env["LD_PRELOAD"]].join(":")
    watched = run_program(*command, env: env.merge("LD_PRELOAD" => preload), **options)
    assert_equal [bare.out, bare.err, bare.status.to_i], [watched.out, watched.err, watched.status.to_i]
    watched
  end
end
