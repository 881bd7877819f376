# frozen_string_literal: true

require "test_helper"

class SummaryTest < MwrapTest
  PEAK = /^In all ~?(\d+) .*^At its peak [^~]*~(\d+) .*reached (\d+)$.*~(\d+) came from app\.rb:2$/m

  def test_comes_after_exit_handlers_and_a_full_gc_and_before_teardown
    rows = summary_of(<<~RUBY)
      GC.disable
      KEPT = "k" * 3_000_000
      Thread.new { 100.times { "g" * 1_000_000 } }.join
      at_exit { $late = "l" * 2_000_000 }
    RUBY

    assert_equal %w[app.rb:2 app.rb:4], rows.keys.first(2)
    refute_includes rows, "app.rb:3"
  end

  def test_what_the_last_call_of_a_script_dropped_is_not_live
    ["Array.new(100_000) { |n| n.to_s.ljust(1000) }.sum(&:size)",
     "(1..100_000).map { |n| { n => 'x' * 1000 } }.group_by { _1.size }.transform_values(&:size)",
     "Array.new(100) { Thread.new { Thread.current[:text] = 't' * 1_000_000 } }.each(&:join).size"]
      .each do |work|
      assert_operator summary_of("def main = #{work}\nmain").fetch("app.rb:1", [0]).first, :<, 10_000_000, work
    end
  end

  def test_the_rows_add_up_to_the_headline
    text = mwrap(RUBY, "-e", "0").err
    malloc, blocks = text.lines.first.delete(",").scan(/\d+/).map(&:to_i)
    all, *parts = text.lines[1].delete(",").sub(/\(\d+ not resident\)/, "").scan(/\d+/).map(&:to_i)

    assert_equal [all, blocks], summary_rows(text).values.transpose.map(&:sum)
    assert_equal [all, malloc], [parts.sum, parts.first]
  end

  def test_a_peak_far_above_what_is_left_names_the_line_that_has_freed_most
    { "100.times.map { 'b' * 1_000_000 }" => 100_000_000, "Array.new(2_000_000) { Object.new }" => 96_000_000 }
      .each do |work, bytes|
      write("app.rb", "KEPT = 'k' * 120_000_000\nThread.new { #{work} && nil }.join")
      text = mwrap(RUBY, "app.rb").err.delete(",")
      left, peak, rss, freed = text.match(PEAK)&.captures&.map(&:to_i)

      assert_in_epsilon bytes, freed.to_i, 0.25, text
      assert_in_epsilon left + bytes, peak, 0.2, text
      assert_in_epsilon peak, rss, 0.3, text
    end
  end

  def test_a_peak_that_is_low_or_was_never_touched_gets_no_word
    ["KEPT = 'k' * 90_000_000; ('g' * 20_000_000).clear", "Fiddle.free(Fiddle.malloc(200_000_000))"].each do |script|
      text = succeed(*LAUNCHER, RUBY, "-rfiddle", "-e", script).err

      assert_includes text, "live at exit"
      refute_match(/peak/, text)
    end
  end

  def test_follows_an_uncaught_error_and_a_signal
    { "raise 'boom'" => /\A[^\n]*boom.*^mwrap: /m, "Process.kill(:TERM, $$); sleep" => /^mwrap: /,
      "exit 3" => /^mwrap: / }
      .each do |script, pattern|
      assert_match pattern, mwrap(RUBY, "-e", script).err
    end
  end

  def test_only_the_launched_process_prints_it
    assert_equal 1, mwrap(RUBY, "-e", "Process.wait(fork {}); system(RbConfig.ruby, '-e0')").err.scan(/^mwrap/).size
  end

  def test_it_follows_an_exec
    write("app.rb", "KEPT = 'k' * 3_000_000")

    assert_equal "app.rb:1", summary_rows(mwrap("sh", "-c", "exec #{RUBY} app.rb").err).keys.first
  end

  def test_none_when_the_program_or_the_user_asked_for_something_else
    assert_empty mwrap(RUBY, "-rmwrap", "-e0").err
    assert_empty mwrap(RUBY, "-e0", env: { "MWRAP" => "dump_path:dump" }).err
    assert_empty run_program(RUBY, "-e0", env: PRELOAD).err
  end

  def test_says_how_to_see_stacks_that_were_asked_for
    assert_match(/^mwrap: to see the stacks, add --out DIR/, mwrap("--stack", "all", RUBY, "-e0").err)
  end

  def test_a_file_name_stays_text
    assert_equal 'a\x1B[2J\x0A.rb:1', summary_of('$kept = eval("?k * 3_000_000", binding, "a\e[2J\n.rb")').keys.first
  end

  private

  def summary_of(source)
    write("app.rb", source)
    summary_rows(mwrap(RUBY, "app.rb").err)
  end
end
