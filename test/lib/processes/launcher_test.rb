# frozen_string_literal: true

require "test_helper"
require "mwrap/version"

class LauncherTest < MwrapTest
  def test_the_command_gets_the_pid_and_gives_the_status
    result = mwrap(RUBY, "-e", "print $$; exit 7")

    assert_equal [result.pid.to_s, 7], [result.out, result.status.exitstatus]
    assert_equal Signal.list["TERM"], mwrap(RUBY, "-e", "Process.kill(:TERM, $$); sleep").status.termsig
  end

  def test_signal_dispositions_and_the_mask_are_passed_on
    show = "grep -E '^Sig(Ign|Blk)' /proc/self/status"

    ["", "trap '' HUP INT PIPE USR1;"].each do |traps|
      assert_equal succeed("sh", "-c", "#{traps} exec #{show}").out,
                   succeed("sh", "-c", "#{traps} exec \"$@\" #{show}", "sh", *LAUNCHER).out
    end
  end

  def test_arguments_arrive_untouched_and_no_shell_sees_them
    words = ["--help", "a b", "$HOME;", "", "caf\xE9"]

    assert_equal words.join("|").b, mwrap("--", RUBY, "-e", "print ARGV.join('|')", "--", *words).out.b
    assert_equal 127, mwrap("echo hello").status.exitstatus
  end

  def test_mwrap_comes_first_in_ld_preload_and_other_copies_go
    FileUtils.cp(LIBRARY, folder)
    result = mwrap("printenv", "LD_PRELOAD", env: { "LD_PRELOAD" => "libm.so.6 #{folder}/mwrap.so:libz.so.1" })

    assert_equal "#{LIBRARY}:libm.so.6:libz.so.1\n", result.out
  end

  def test_dump_fd_and_systemd_sockets_stay_open
    IO.pipe do |reader, writer|
      env = { "MWRAP" => "dump_fd:5", "LISTEN_FDS" => "1" }
      descriptors = { 3 => writer, 5 => ["#{folder}/dump", "w"] }
      result = mwrap(RUBY, "-e", "IO.for_fd(3).syswrite('x' * 9999)", env: env, **descriptors)

      assert_equal ["", 9999], [result.err, reader.readpartial(99_999).size]
    end
    assert_includes dump_rows(File.read("#{folder}/dump")), "-e:1"
  end

  def test_help_and_version
    assert_equal "mwrap #{Mwrap::VERSION}\n", succeed(*LAUNCHER, "--version").out
    assert_match(/\AUsage: mwrap.*doctor.*--version.*dump_path/m, succeed(*LAUNCHER, "--help").out)
  end

  def test_a_bad_flag_or_no_command_is_refused
    { %w[--bogus touch ran] => /invalid option: --bogus/, [] => /no command/, %w[--] => /no command/ }
      .each do |arguments, message|
        result = mwrap(*arguments)

        assert_equal 2, result.status.exitstatus
        assert_one_line message, result.err
      end
    refute_path_exists "#{folder}/ran"
  end

  def test_a_command_that_cannot_run
    write("plain", "")
    { "./plain" => [126, /cannot run .*Permission denied/], "no\e[2J" => [127, /no\\x1B\[2J: command not found/],
      "dignose" => [127, /dignose: command not found. Did you mean `mwrap diagnose`/],
      "puma\xFF" => [127, /command not found$/], "./server" => [127, /command not found$/] }
      .each do |command, (status, message)|
        result = mwrap(command)

        assert_equal status, result.status.exitstatus
        assert_one_line message, result.err
      end
  end

  def test_after_two_dashes_a_subcommands_name_is_a_program
    File.chmod(0o755, write("doctor", "#!/bin/sh\necho the program"))

    assert_equal "the program\n", mwrap("--", "doctor", env: { "PATH" => folder }).out
  end

  def test_a_bad_entry_in_mwrap_is_said_once_and_the_rest_counts
    result = mwrap("sh", "-c", "#{RUBY} -e0; #{RUBY} -e0", env: { "MWRAP" => "dump_min:lots,dump_path:dump" })

    assert_one_line(/ignoring "dump_min:lots" in MWRAP: it needs a size/, result.err)
    assert_path_exists "#{folder}/dump"
  end

  def test_a_static_program_is_said_to_be_untracked
    assert_one_line(/tracking is off: .* is statically linked/, mwrap(fixture("deterministic.c", "-static")).err)
  end

  def test_a_gem_in_a_folder_with_a_space
    FileUtils.mkdir(home = "#{folder}/my gems")
    FileUtils.cp_r(%W[#{ROOT}/lib #{ROOT}/bin], home)

    assert_equal "true", succeed(RUBY, "#{home}/bin/mwrap", RUBY, "-rmwrap", "-e", "print Mwrap.tracking?").out
  end
end
