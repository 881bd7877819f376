# frozen_string_literal: true

require "test_helper"
require "socket"
require "support/snapshot_builder"

class FolderLimitTest < MwrapTest
  # No pid is this high.
  GONE = 5_000_000
  SIZE = 1 << 20

  def test_files_of_ended_processes_go_first_and_the_oldest_first
    live = Array.new(3) { |serial| old_file(Process.pid, serial + 1) }
    ended = [old_file(GONE, 1), old_file(GONE, 2), old_file(7, 1, host: "other", occasion: "exit"),
             old_file(Process.pid, 1, started: 1)]

    { "5.5m" => live + ended.last(2), "3.5m" => live, "2.5m" => live.last(2) }.each do |limit, kept|
      assert_empty run_with(limit).err
      assert_equal kept, existing(live + ended)
    end
  end

  def test_the_last_of_a_worker_that_just_ended_outlasts_its_masters_older_ones
    master = Array.new(3) { |serial| old_file(Process.pid, serial + 1) }
    worker = [old_file(GONE, 1), old_file(GONE, 2, occasion: "exit")].each { |path| File.utime(nil, nil, path) }
    run_with("2.5m")

    assert_equal [master.last, worker.last], existing(master + worker)
  end

  def test_the_newest_of_a_live_process_and_foreign_files_stay
    kept = [old_file(Process.pid, 2), old_file(GONE, 1, host: "other"), write("out/#{GONE}-5-000001.mwrap", "notes"),
            *%W[#{GONE}-9-asked.mwrap #{GONE}-9-000003.mwrap.bak mine.mwrap].map { write("out/#{_1}", bytes(GONE)) }]
    File.symlink("mine.mwrap", link = "#{folder}/out/#{GONE}-9-000004.mwrap")
    result = run_with("1k")

    assert_equal [*kept, link], existing([*kept, link])
    assert_equal 1, Dir.glob("#{folder}/out/#{result.pid}-*.mwrap").size
    assert_one_line(/stays over its limit of 1024 bytes/, result.err)
  end

  def test_it_covers_the_folders_of_every_pid
    ours = old_file(GONE, 1, into: "out/w#{GONE}/s")
    copy = old_file(GONE, 1, into: "out/w#{GONE}.copy/s")
    run_with("512k", out: "out/w%p/s")

    assert_equal [copy], existing([ours, copy])
  end

  def test_recycled_workers_stay_within_it
    succeed(*LAUNCHER, *%w[--out out --every 10ms --out-limit 100k], RUBY, "--disable=gems", "-e",
            "8.times { 2.times { fork { sleep 0.03 } }; Process.waitall }")

    assert_includes(50_000..102_400, Dir.glob("#{folder}/out/*").sum { |path| File.stat(path).blocks * 512 })
  end

  private

  def run_with(limit, out: "out")
    succeed(*LAUNCHER, "--out", out, "--out-limit", limit, RUBY, "--disable=gems", "-e0")
  end

  def existing(paths) = paths.select { |path| File.exist?(path) }

  def bytes(pid, **facts)
    SnapshotBuilder.new(pid: pid, host: Socket.gethostname, occasion: "periodic", **facts).bytes("PAD." => "x" * SIZE)
  end

  # Each is newer than the one before.
  def old_file(pid, serial, started: 9, into: "out", **facts)
    path = write(format("%s/%d-%d-%06d.mwrap", into, pid, started, serial), bytes(pid, **facts))
    @time = (@time || 0) + 1
    File.utime(@time, @time, path)
    path
  end
end
