# frozen_string_literal: true

require "test_helper"

class ExitTest < MwrapTest
  def test_a_joined_thread_that_is_slow_to_end_does_not_crash_beside_the_dump
    assert_dumps_slowly "Thread.new { BE_SLOW.call }.join"
  end

  def test_nor_does_one_that_ruby_kills_at_exit
    assert_dumps_slowly <<~RUBY
      thread = Thread.new { begin; sleep; ensure; BE_SLOW.call; end }
      Thread.pass until thread.stop?
    RUBY
  end

  private

  # The dump is more than a pipe holds, so the exit lasts until the reader wakes.
  def assert_dumps_slowly(source)
    needs_ruby ">= 3.3"
    write("app.rb", <<~RUBY)
      BE_SLOW = Fiddle::Function.new(Fiddle::Handle::DEFAULT["be_slow"], [], Fiddle::TYPE_VOID, need_gvl: true)
      3000.times { |n| eval("'x' * 999", nil, "made.rb", n + 1) }
      #{source}
    RUBY
    preload = "LD_PRELOAD=#{LIBRARY}:#{fixture_library("slow_to_end.c")}"
    result = succeed("bash", "-o", "pipefail", "-c", '"$@" | (head -c 1; sleep 0.3; cat)', "bash",
                     "env", preload, "MWRAP=dump_fd:1", "RUBY_MN_THREADS=1", RUBY, "-rfiddle", "app.rb")

    assert_equal 3000, result.out.scan(/ made\.rb:\d+$/).size
  end
end
