# frozen_string_literal: true

require "lib/report_helper"

class ReportCommandTest < ReportTest
  def test_a_folder_counts_each_process_once
    [[1, 0, 10], [1, 2, 300], [1, 1, 20], [2, 0, 4000]].each_with_index do |(pid, hour, bytes), index|
      one_line("out/#{index}.mwrap", bytes, pid: pid, time: hour * HOUR)
    end
    write("out/notes.txt", "not a snapshot")
    result = report("out", "out/1.mwrap", "--format=json")

    assert_empty result.err
    assert_equal({ "a.rb:1" => 4300 }, column(JSON.parse(result.out)["rows"], "live_bytes"))
    assert_equal([1, 2], JSON.parse(result.out)["processes"].map { |process| process["pid"] })
  end

  def test_bad_files_in_a_folder_are_named_and_skipped
    one_line("out/good.mwrap", 10)
    write("out/empty\e\xFF.mwrap", "")
    write("out/newest.mwrap", SnapshotBuilder.new(time: 2 * (10**12)).bytes("NODE" => "\x01"))
    File.mkfifo("#{folder}/out/pipe.mwrap")
    result = report("out", "--format=json")

    assert_equal({ "a.rb:1" => 10 }, column(JSON.parse(result.out)["rows"], "live_bytes"))
    assert_equal(['empty\x1B\xFF', "pipe", "newest"],
                 result.err.lines.map { |line| line[%r{\Amwrap: skipped out/(.*)\.mwrap: }, 1] })
  end

  def test_a_folder_with_nothing_readable_fails
    write("out/empty.mwrap", "")
    result = mwrap("report", "out")

    assert_equal 2, result.status.exitstatus
    assert_match(/no snapshot in out can be read/, result.err)
  end

  def test_mistakes_are_refused
    one_line("a.mwrap", 1)
    write("none/other", "")
    { %w[report] => /no snapshot given/, %w[report 99999999] => /does not exist/,
      %w[report none] => /no \*\.mwrap files/, %w[diff a.mwrap] => /OLD and NEW/,
      %w[report a.mwrap --by colour] => /--by takes line, app/, %w[report a.mwrap --min-age -1] => /invalid argument/,
      %w[report a.mwrap --sort growth] => /--every/, %w[report a.mwrap -o none/x/y] => /cannot write to none/,
      %w[report a.mwrap -o /dev/full] => /No space/ }.each { |arguments, pattern| assert_refused(pattern, *arguments) }
  end

  def test_diff_shows_both_ends_of_a_long_table
    save("old/a.mwrap") { |builder| builder.site(builder.line("gone.rb", 1), 9000) }
    save("new/a.mwrap") { |builder| (1..50).each { |line| builder.site(builder.line("a.rb", line), line) } }
    rows = JSON.parse(succeed(*LAUNCHER, *%w[diff old new --format json]).out)["rows"]

    assert_equal([*50.downto(1), -9000], rows.map { |row| row["live_bytes"] })
    assert_equal %w[a.rb:50 a.rb:49 gone.rb:1], succeed(*LAUNCHER, *%w[diff old new -n 3]).out.scan(/\S+\.rb:\d+/)
  end

  def test_a_closed_pipe_is_no_error
    one_line("a.mwrap", 1)
    IO.pipe do |reader, writer|
      reader.close

      assert_empty report("a.mwrap", out: writer).err
    end
  end

  def test_inexact_figures_are_admitted_in_every_format
    one_line("a.mwrap", 1, sample: 524_288, dropped_blocks: 3, stacks_left_out: 4)
    %w[text json html csv folded pprof].each_with_index do |format, index|
      result = report("a.mwrap", "--min-age", "65", "--format", format)

      assert_match(/estimates.*3 blocks.*dropped.*4 allocations.*65 acts as 80/m, index < 3 ? result.out : result.err)
    end
    refute_match(/rounded/, report("a.mwrap", "--min-age", "96").out)
  end

  private

  def one_line(name, bytes, **facts) = save(name, **facts) { |builder| builder.site(builder.line("a.rb", 1), bytes) }
end
