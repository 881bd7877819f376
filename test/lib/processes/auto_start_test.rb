# frozen_string_literal: true

require "test_helper"
require "support/listening"

# require "mwrap/auto"
class AutoStartTest < MwrapTest
  include Listening

  def test_without_the_variable_nothing_is_loaded_or_changed
    script = <<~RUBY
      state = -> { [Object.constants, global_variables, $LOAD_PATH.dup, ENV.to_h, Dir.children("/proc/self/task").size] }
      before = [state.call, $LOADED_FEATURES.dup]
      require "mwrap/auto"
      p state.call == before.first, ($LOADED_FEATURES - before.last).map { File.basename(_1) }
    RUBY
    [nil, "", " ", "0", "off", "False\r", "NO"].each do |value|
      assert_equal [%(true\n["auto.rb"]\n), ""], auto(script, value).to_a.first(2), value.inspect
    end
  end

  def test_a_word_for_on_tracks_with_the_defaults
    ["1", "on", "TRUE\r", " yes"].each do |value|
      result = auto('require "mwrap/auto"; print Mwrap.stats[:sample_bytes]', value)

      assert_equal ["0", ""], [result.out, result.err], value.inspect
    end
    %w[1 off].each { |value| assert_empty mwrap("true", env: { "MWRAP" => value }).err.lines.grep(/ignoring/) }
  end

  def test_the_process_and_its_forks_listen_and_write
    write("app.rb", <<~'RUBY')
      require "mwrap/auto"
      fork { $kept = "x" * 30_000_000; $stdout.syswrite("#{Process.pid}\n"); $stdin.read }
      Process.wait
    RUBY
    env = ENVIRONMENT.merge("MWRAP" => "sample:512k, out:out, sockets:#{folder}")
    IO.popen(env, [RUBY, "-I#{ROOT}/lib", "app.rb"], "r+", chdir: folder, unsetenv_others: true) do |pipe|
      worker = pipe.gets.to_i
      report = succeed(*LAUNCHER, "report", pipe.pid.to_s, env: env).out

      assert_equal([%w[1 524288]] * 2, [pipe.pid, worker].map { facts(_1).values_at("late", "sample") })
      assert_match(/3\d\.\d MB .*app\.rb:2$/, report)
      assert_includes report, "Tracking began late"
    end
    assert_match(/3\d\.\d MB .*app\.rb:2$/, succeed(*LAUNCHER, "report", "out").out)
  end

  def test_what_cannot_be_had_is_said_and_the_rest_holds
    result = auto('require "mwrap/auto"; $kept = "x" * 5_000_000', "trace:t,leaks:l,stack:x,listen:0,dump_fd:3",
                  3 => ["#{folder}/dump", "w"])

    assert_equal(['"trace:t" in MWRAP: it needs the mwrap command', '"leaks:l" in MWRAP: it needs the mwrap command',
                  '"stack:x" in MWRAP: it needs a number of frames from 1 to 1024'],
                 result.err.lines.map { _1[/\Amwrap: ignoring (.*?),/, 1] })
    assert_operator dump_rows(File.read("#{folder}/dump")).fetch("app.rb:1").first, :>, 5_000_000
    assert_equal %w[app.rb dump], Dir.children(folder).sort
  end

  def test_a_broken_install_does_not_stop_the_program
    FileUtils.cp_r("#{ROOT}/lib", folder)
    FileUtils.rm("#{folder}/lib/mwrap/mwrap.so")
    result = succeed(RUBY, "-Ilib", "-e", 'require "mwrap/auto"; print 1', env: { "MWRAP" => "1" })

    assert_equal "1", result.out
    assert_one_line(%r{tracking is off: .*mwrap/mwrap\.so}, result.err)
  end

  def test_under_the_launcher_the_summary_is_still_printed
    write("app.rb", %(require "mwrap/auto"\n$kept = "x" * 5_000_000\nprint Mwrap.snapshot.late?))
    result = succeed(*LAUNCHER, RUBY, "app.rb")

    assert_equal %w[false app.rb:2], [result.out, summary_rows(result.err).keys.first]
  end

  private

  def auto(source, value, **options)
    write("app.rb", source)
    succeed(RUBY, "-w", "-I#{ROOT}/lib", "app.rb", env: { "MWRAP" => value }, **options)
  end
end
