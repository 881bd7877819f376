# frozen_string_literal: true

require "test_helper"
require "pty"

class CheckCommandTest < MwrapTest
  def test_json_is_alone_on_standard_output
    write("lib/leaky.rb", "require 'fiddle'\ndef work\n  print 'noise'\n  Fiddle.malloc(700)\nend\n")
    result = mwrap(*%w[check -I lib -r leaky -e work --iterations 50 --format json])
    answer = JSON.parse(result.out)

    assert_equal [1, 50, "noise" * 50], [result.status.exitstatus, answer["iterations"], result.err]
    assert_equal([["#{folder}/lib/leaky.rb:4", ["#{folder}/lib/leaky.rb:4", "-e:1"], 700, "lost"]],
                 answer["leaks"].map { |leak| leak.values_at("location", "stack", "bytes_per_iteration", "verdict") })
  end

  def test_an_allowed_leak_passes_and_is_named
    result = succeed(*LAUNCHER, *%w[check -r fiddle -e Fiddle.malloc(700) --iterations 50 --allow /Fiddle.mal+oc/])

    assert_match(/\ANo leaks in 50 iterations.*^Allowed: 1 known leak, at -e:1\.$/m, result.out)
  end

  def test_code_that_cannot_be_run_gives_its_error_and_status_two
    { "raise IOError, 'no disk'" => /\Amwrap: no disk \(IOError\)\n  from -e:1/, "1 +)" => /SyntaxError/,
      "exit" => /called exit/, "exit!(0)" => /ended with exit 0 before/ }.each do |code, message|
      result = mwrap("check", "-e", code)

      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_match message, result.err
    end
  end

  def test_code_that_leaves_no_descriptor_free_gets_no_backtrace
    result = mwrap("check", "-e", "loop { IO.sysopen(File::NULL) }", rlimit_nofile: 256)

    assert_match(/\Amwrap: the code has used up .* descriptors.\nmwrap: Ruby ended[^\n]*\n\z/, result.err)
    assert_equal 2, result.status.exitstatus
  end

  def test_bad_flags_get_one_line
    [[], %w[app.rb], %w[-e 1 --time soon], %w[-e 1 --max-memory 0], %w[-e 1 --iterations 3],
     %w[-e 1 --allow /(/], %w[-e 1 -r ./missing.rb]].each do |flags|
      result = mwrap("check", *flags)

      assert_equal [2, 1], [result.status.exitstatus, result.err.lines.size], result.to_s
    end
  end

  def test_a_run_that_is_too_short_is_not_called_clean
    result = mwrap("check", "--max-time", "20ms", "-e", "sleep 0.02")

    assert_equal 2, result.status.exitstatus
    assert_match(/\ANo verdict after .* too few/, result.out)
  end

  def test_a_terminal_shows_progress_and_is_left_clean
    PTY.open do |screen, terminal|
      succeed(*LAUNCHER, *%w[check --iterations 8 -e 1], err: terminal)
      terminal.write("end")

      assert_match(/mwrap: checking, 1 iterations in .*\r\e\[Kend\z/m, screen.gets("end"))
    end
  end
end
