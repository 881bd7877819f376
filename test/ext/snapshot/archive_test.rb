# frozen_string_literal: true

require "test_helper"
require "support/capture"

class ArchiveTest < MwrapTest
  include Capture

  WAIT = 'def wait_for(n) = (sleep 0.01 until Dir["out/#{$$}-*.mwrap"].any? { _1[/(\d+)\.mwrap/, 1].to_i >= n })'

  def test_ages_totals_peak_and_temporary_blocks
    site, = capture(<<~RUBY).at("app.rb:1")
      def take = Fiddle.malloc(10_000_000)
      GC.disable
      old = take
      70.times { GC.start }
      5.times { Fiddle.free(take) }
      spike = Array.new(3) { take }
      GC.start
      spike.drop(1).each { |address| Fiddle.free(address) }
    RUBY
    figures = [site.total, site.peak, *site.ages.values_at(2, 64).map(&:first)].map { |bytes| bytes / 10_000_000 }

    assert_equal [[9, 4, 1, 1], 5], [figures, site.temporary]
  end

  def test_the_process_is_described_and_the_peaks_add_up
    snapshot = capture("$0 = 'worker 3'; Array.new(50_000) { 'x' * 999 }.clear; File.write('pid', $$)")
    facts = snapshot.facts

    assert_equal ["worker 3", "exit", File.read("#{folder}/pid"), folder],
                 facts.values_at("title", "occasion", "pid", "folder")
    assert_in_delta Time.now.to_f, Integer(facts["time"]) / 1000, 300
    assert_operator Integer(facts["rss"]), :>, 5_000_000
    assert_operator Integer(facts["gc.count"]), :>, 0
    assert_operator Integer(facts["peak"]), :>, 50_000_000
    assert_equal Integer(facts["peak"]), [*snapshot.sites, *snapshot.objects, *snapshot.mappings].sum(&:peak)
  end

  def test_thinning_keeps_the_whole_run_covered
    capture("#{WAIT}\nwait_for(40)", "--every", "10ms", "--keep", "5")
    serials = Dir.children("#{folder}/out").map { |name| Integer(name[/(\d+)\.mwrap\z/, 1], 10) }.sort

    assert_equal [5, 1, "exit"], [serials.size, serials.first, snapshots.last.facts["occasion"]]
    assert_operator serials.each_cons(2).map { |earlier, later| later - earlier }.max, :<=, serials.last / 2
  end

  def test_forks_write_their_own_and_other_programs_none
    capture("#{WAIT}\nProcess.wait(fork { wait_for(2) })\nsystem('sleep 0.1; /bin/true')", "--every", "20ms")
    occasions = snapshots.group_by { |snapshot| snapshot.facts["pid"] }.values
                         .map { |series| series.map { |snapshot| snapshot.facts["occasion"] }.uniq - ["rise"] }

    assert_equal [%w[start periodic exit]] * 2, occasions
  end

  def test_after_sigkill_every_file_is_whole_and_after_sigterm_there_is_a_last_one
    { KILL: "periodic", TERM: "exit" }.each do |signal, occasion|
      FileUtils.rm_rf("#{folder}/out")
      mwrap("--out", "out", "--every", "10ms", RUBY, "-e", "#{WAIT}; wait_for(3); Process.kill(:#{signal}, $$); sleep")

      assert_equal occasion, snapshots.last.facts["occasion"]
    end
  end

  def test_the_timer_takes_no_signal_and_is_no_ruby_thread
    capture(<<~RUBY, "--every", "10ms")
      #{WAIT}
      wait_for(1)
      status = Dir["/proc/self/task/*/status"].map { File.read(_1) }.grep(/^Name:\\smwrap$/).first
      File.write("seen", [Thread.list.size, status[/SigBlk:\\s(\\h+)/, 1].hex[Signal.list["TERM"] - 1]].join(" "))
    RUBY

    assert_equal "1 1", File.read("#{folder}/seen")
  end

  def test_a_folder_with_the_pid_in_its_name
    result = succeed(*LAUNCHER, "--out", "runs/%p", RUBY, "-e", "Dir.chdir('/')")

    refute_empty Dir.glob("#{folder}/runs/#{result.pid}/*.mwrap")
  end

  def test_a_failure_to_write_is_said_once_and_leaves_nothing_behind
    result = mwrap("--out", "out", "--every", "10ms", RUBY, "-e", "sleep 0.1; exit 3", rlimit_fsize: 2000)

    assert_equal [3, []], [result.status.exitstatus, Dir.children("#{folder}/out")]
    assert_one_line(/could not write a snapshot to .*File too large/, result.err)
  end

  def test_bad_flags_are_refused_before_the_command_starts
    write("file", "")
    { %w[--stack 0] => /--stack needs/, %w[--native many] => /--native needs/, %w[--sample -1] => /--sample needs/,
      %w[--every 5m] => /--every needs --out/, %w[--out out --every soon] => /--every needs a time/,
      %w[--out out --keep 0] => /--keep needs/, %w[--out-limit 1m] => /--out-limit needs --out/,
      %w[--out file/out] => /cannot write snapshots/ }.each do |flags, message|
      result = mwrap(*flags, "touch", "ran")

      assert_equal 2, result.status.exitstatus
      assert_one_line message, result.err
    end
    refute_path_exists "#{folder}/ran"
  end
end
