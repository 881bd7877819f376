# frozen_string_literal: true

require "test_helper"
require "support/following_the_manual"

# The manual's commands and examples that need only Ruby.
class ManualProgramsTest < MwrapTest
  include FollowingTheManual

  def test_the_commands_for_scripts
    follow(:scripts)

    assert_match(/^ +10\d{6} +\d+ .*#{AUDIT}/o, File.read(Globs.expand("#{folder}/totals.*.txt").first))
  end

  def test_the_commands_for_a_tracked_process
    serving("mwrap ruby server.rb", /ready/) do |pid|
      succeed(*LAUNCHER, "heap", "dump", pid, "-o", "old.json")
      follow(:tracked_process, { "PID" => pid }, unlike: ["mwrap diagnose PID"])
    end
  end

  def test_the_commands_for_an_untracked_process
    serving("ruby -I#{ROOT}/lib server.rb", /ready/) { |pid| follow(:untracked_process, { "PID" => pid }) }
  end

  def test_the_examples_that_need_no_launcher
    assert_examples(:untracked, RUBY, "-I#{ROOT}/lib")
  end

  def test_the_examples_for_a_tracked_program
    assert_examples(:launched, *LAUNCHER, RUBY)
  end

  private

  def assert_examples(list, *ruby)
    EXAMPLES.fetch(list).each do |text, (ending, pattern)|
      write("example.rb", "100.times { Thumbnail.render }\n#{Manual.example(text)}#{ending}")
      result = succeed(*ruby, "-rmwrap", "-r./app", "example.rb")

      assert_match pattern, result.out, text
      assert_empty result.err, text
    end
  end
end
