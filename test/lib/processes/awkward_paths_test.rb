# frozen_string_literal: true

require "support/attaching"
require "support/late_start"

class AwkwardPathsTest < MwrapTest
  include AttachHelper
  include LateHelper

  NAME = " a,b:%2C é\xFF\n[*] ".b

  def test_the_launcher_writes_under_any_folder
    FileUtils.mkdir_p(home = File.join(folder.b, "%p".b + NAME))
    succeed(*LAUNCHER, "--out", NAME, "--trace", "t,%p", RUBY, "-e0", chdir: home)

    assert_equal 2, Dir.children(home).size
    Dir.children(home).each { refute_empty Dir.children(File.join(home, _1.b)) }
    assert_match(/live in/, succeed(*LAUNCHER, "report", NAME, chdir: home).out)
  end

  def test_a_scan_at_exit_under_any_tmpdir
    FileUtils.mkdir_p(home = File.join(folder.b, "%p".b + NAME))
    result = mwrap("leaks", "--", RUBY, "-rfiddle", "-e", "50.times { Fiddle.malloc(9999) }", env: { "TMPDIR" => home })

    assert_equal [1, ""], [result.status.exitstatus, result.err]
  end

  def test_a_late_start_writes_under_any_folder
    late("Mwrap.start(out: #{NAME.dump}) {}; report 1")

    refute_empty written
  end

  def test_an_attach_writes_under_any_folder
    program = start("puts 'ready'; sleep")
    succeed(*LAUNCHER, "attach", "--out", NAME, "--out-limit", "1m", program.pid.to_s)
    detach(program.pid)

    refute_empty written
  end

  def test_only_a_key_with_a_percent_sign_has_escapes
    ["out:a%2Cb", "out%:c%2cd%2%00,keep:2"].each { succeed(RUBY, "-e0", env: PRELOAD.merge("MWRAP" => _1)) }

    assert_equal ["a%2Cb", "c,d%2%00"], Dir.children(folder).sort
  end

  private

  def written = Dir.children(File.join(folder.b, NAME))
end
