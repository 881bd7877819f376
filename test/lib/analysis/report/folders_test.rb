# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/analysis/report/sources"
require "stringio"

class FoldersTest < ReportTest
  # Each process is its pid, its start and its snapshots, in seconds. A last :exit is the last one's occasion.
  CASES = {
    exec: [[1], [1, 0, 10, 20], [1, 21, 31], [1, 32, 33, :exit]],
    workers_that_end_with_their_master: [[1, 2, 3], [1, 0, 900, :exit], [2, 1, 870, :exit], [3, 1, 899, :exit]],
    recycled_worker: [[1, 3, 4], [1, 0, 900, :exit], [2, 1, 890, :exit], [3, 1, 899, :exit], [4, 891, 899, :exit]],
    replacement_that_starts_first: [[1, 3], [1, 0, 300, 600], [2, 1, 300, 310, :exit], [3, 305, 605]],
    earlier_run: [[3, 4], [1, 0, 50, :exit], [2, 1, 50, :exit], [3, 50, 60, :exit], [4, 51, 60, :exit]],
    killed_worker: [[1, 3], [1, 0, 60, 120, 180], [2, 1, 61, 121], [3, 140, 200]],
    killed_worker_with_no_replacement: [[1], [1, 0, 60, 120, 180, 240], [2, 1, 61]],
    killed_with_its_master: [[1, 2], [1, 0, 60, 120, 150, :exit], [2, 1, 61, 121]],
    killed_shortly_before_the_end: [[1, 3], [1, 0, 60, 90, :exit], [2, 1, 61], [3, 70, 89, :exit]],
    one_of_two_killed_workers_replaced: [[1, 3, 4], [1, 0, 60, 90, :exit], [2, 1, 61], [3, 2, 62], [4, 70, 89, :exit]],
    killed_with_its_master_after_a_helper: [[1, 2], [1, 0, 60, 90, :exit], [2, 1, 61], [3, 70, 71, :exit]],
    killed_with_its_master_before_another: [[3], [1, 0, 60, 70, :exit], [2, 1, 61], [3, 75, 76, :exit]],
    server_between_two_snapshots: [[1, 2, 3], [1, 0, 300], [2, 1, 301], [3, 400, 401, :exit]],
    children_in_turn: [[1, 4], [1, 0, 4, :exit], [2, 1, 2, :exit], [3, 2, 3, :exit], [4, 3, 4, :exit]],
    master_that_outlives_its_workers: [[1], [1, 0, 4000, :exit], [2, 1, 900, :exit], [3, 1, 900, :exit]]
  }.freeze

  CASES.each do |name, (counted, *processes)|
    define_method("test_#{name}") do
      processes.each { |process| life(*process) }

      assert_equal counted, pids("out")
      assert_equal processes.size, sources("out", all: true).histories.size
    end
  end

  def test_a_killed_run_is_replaced_by_a_short_run_of_the_same_command
    life(1, 0, 300)
    life(7, 320, 330, :exit, launched: 7)

    assert_equal [7], pids("out")
  end

  def test_hosts_are_judged_alone_and_then_as_wholes
    life(1, 0, 1000, :exit, host: "old")
    life(2, 990, 5000, :exit, host: "a")
    life(3, 995, 5020, :exit, host: "b")
    life(4, 5010, 5020, :exit, host: "b")

    assert_equal [2, 3, 4], pids("out")
  end

  def test_folders_for_each_pid_belong_together_and_others_do_not
    life(1, 0, 10, :exit, into: "runs/w1")
    life(2, 20, 30, :exit, into: "runs/w2")
    life(3, 0, 10, :exit, into: "runs/old7")

    assert_equal [[2], [2], [2, 3]], [pids("runs"), pids("runs/w1", "runs/w2"), pids("runs/old7", "runs/w2")]
  end

  def test_named_files_are_added_up
    first, second = [life(1, 0, 10, :exit), life(2, 20, 30, :exit)].flatten

    assert_equal [[1, 2], [1, 2]], [pids(first, second), pids("out", first)]
  end

  def test_an_unreadable_process_displaces_none
    life(1, 0, 10, :exit)
    File.truncate("#{folder}/#{life(2, 20, 30, :exit).first}", 300)

    assert_equal([1], JSON.parse(report("out", "--format=json").out)["processes"].map { _1["pid"] })
  end

  def test_every_command_counts_a_process_that_execs_once_and_names_the_flag
    write("app.rb", <<~RUBY)
      kept = "x" * 50_000_000
      seen = Dir["out/*.mwrap"]
      sleep 0.01 until (Dir["out/*.mwrap"] - seen).size > 1
      exec(RbConfig.ruby, $0, *ARGV.drop(1)) if ARGV.any? && kept
    RUBY
    succeed(*LAUNCHER, *%w[--out out --every 20ms], RUBY, *%w[app.rb again again])

    assert_counted_once
    [%w[report out], %w[memory out], %w[diff out out], %w[report out --format html]].each do |command|
      assert_match(/Left out: 2 processes that had ended.*`--all`/, succeed(*LAUNCHER, *command).out)
    end
    assert_equal 2, succeed(*LAUNCHER, *%w[memory out --all]).out.scan(/^Process \d+ \(ended\)/).size
  end

  def test_real_workers_are_counted_and_the_children_before_them_are_not
    succeed(*LAUNCHER, *%w[--out runs/%p], RUBY, "-e", <<~RUBY)
      2.times { Process.wait(fork {}) }
      (started, start), (ended, finish) = IO.pipe, IO.pipe
      2.times { fork { [start, finish].each(&:close); ended.read; sleep 0.01 } }
      start.close; started.read; finish.close; Process.waitall
    RUBY

    assert_equal [3, 2], JSON.parse(report("runs", "--format=json").out).values_at("processes", "ended").map(&:size)
  end

  def test_progress_is_shown
    life(1, 0, 10, :exit)
    terminal = StringIO.new
    sources("out", progress: Mwrap::Progress.new(terminal))

    assert_match(/\A\r\e\[KListing .*0 of 1 snapshots/, terminal.string)
  end

  private

  def assert_counted_once
    %w[report memory].each do |command|
      last, all = [[], ["--all"]].map { JSON.parse(succeed(*LAUNCHER, command, "out", "--format=json", *_1).out) }
      ended = [last["processes"], last["ended"], all["processes"]].map { |list| list.map { _1["ended"] } }

      assert_equal [[false], [true, true], { true => 2, false => 1 }], [*ended.first(2), ended.last.tally]
      assert_operator all["live_bytes"] || all["rss"], :>, 100 * MB
      assert_operator last["live_bytes"] || last["rss"], :<, 100 * MB
      assert_match(/more than was ever in use at once/, all["notes"].join)
    end
  end

  def life(pid, started, *times, into: "out", **facts)
    exited = times.delete(:exit)
    times.map do |time|
      occasion = exited && time == times.last ? "exit" : "periodic"
      save("#{into}/#{pid}-#{started}-#{time}.mwrap", pid: pid, started: started * 1000, time: time * 1000,
                                                      occasion: occasion, launched: 1, **facts)
    end
  end

  def sources(*names, **options) = Mwrap::Report::Sources.new(names.map { "#{folder}/#{_1}" }, **options) { flunk _1 }
  def pids(*names) = sources(*names).histories.map { |history| history.newest.pid }
end
