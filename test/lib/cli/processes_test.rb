# frozen_string_literal: true

require "lib/processes_helper"

# ps, snapshot, and pids as sources.
class ProcessCommandsTest < ProcessesTest
  def test_a_pid_stands_for_its_cluster
    with_app do |master|
      worker = start_worker
      both = [master, worker].sort
      assert_equal both, pids(json("ps")) & both
      assert_match(/^ *#{master} .* app.rb\n *#{worker} +#{master} .*    worker \\x1B\[31m\n.*major_gc_count/m,
                   cli("ps", master, "--gc-stat").out)
      assert_equal([10, 3], [[], ["--alone"]].map { megabytes(json("report", master, master, *_1), HOLD) })
      assert_equal([worker, master], json("report", master, "--by", "process")["rows"].map { _1["location"].to_i })
      assert_equal both, pids(json("memory", master))
    end
  end

  def test_an_older_mwrap_is_asked_for_a_gc_in_the_words_that_it_knows
    assert_equal "snapshot gc\n", succeed(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-rsocket", "-e", <<~'RUBY', folder).out
      Dir.mkdir(sockets = "#{ARGV[0]}/mwrap-99")
      server = UNIXServer.new("#{sockets}/#{$$}-1.sock")
      Thread.new do
        server.accept.tap(&:gets).puts("error that is no request that this version of mwrap knows.")
        server.accept.then { |client| client.gets.then { client.write("ok #{_1.size}\n#{_1}") } }
      end
      print Mwrap::Remote.new($$).snapshot_bytes(gc: :if_enabled)
    RUBY
  end

  def test_a_pid_file_stands_for_its_pid
    with_app do |pid|
      write("tmp/pids/server.pid", "#{pid}\n")
      diagnosis = mwrap(*%w[diagnose tmp/pids/server.pid --watch 100ms --format json])

      assert_equal [pid], JSON.parse(diagnosis.out).fetch("pids")
      assert_equal([[pid]] * 3, %w[ps report memory].map { |command| pids(json(command, "tmp/pids/server.pid")) })
      assert_match(/lost/, mwrap("leaks", "tmp/pids/server.pid").out)
    end
  end

  def test_a_pid_file_with_no_pid_is_refused
    ["", "0\n", "12 monkeys\n", "\xFF"].each do |text|
      write("server.pid", text)

      assert_refused(/server.pid does not start with a pid/, "diagnose", "server.pid")
    end
  end

  def test_snapshots_to_files_and_folders
    with_app do |master|
      worker = start_worker
      assert_one_line(/saved process #{master} alone/, cli("snapshot", master, "-o", "one.mwrap").err)
      assert_empty cli("snapshot", master, "--gc", "-o", "all/").err
      order("more")
      one = json("diff", "one.mwrap", master)
      all = json("diff", "all", master)
      assert_equal [[master], 2, 0], [pids(one), megabytes(one, MORE), megabytes(one, HOLD)]
      assert_equal [[master, worker].sort, 2, 0], [pids(all), megabytes(all, MORE), megabytes(all, HOLD)]
      cli("snapshot", master, "-o", "all")
      assert_predicate row(json("report", "all"), MORE)["bytes_per_hour"], :positive?
      assert_match(/#{worker} only in NEW/, json("diff", "one.mwrap", "all")["notes"].join)
    end
  end

  def test_gc_and_reset
    with_app do |pid|
      order("GC.start; litter")
      assert_match(/ 5.0 MB .*#{LITTER}.*may be garbage/m, cli("report", pid).out)
      assert_refused(/cannot write to missing.a: No such file/, "snapshot", pid, "--reset", "-o", "missing/a")
      write("a.mwrap", cli("snapshot", pid, "--gc", "--reset", "-o", "-").out)
      litter = row(json("report", "a.mwrap"), LITTER)
      assert_operator litter["live_bytes"], :<, 2 * MB
      assert_operator litter["total_bytes"], :>=, 5 * MB
      after = json("report", pid)
      assert_equal [3, 0], [megabytes(after, HOLD), row(after, HOLD)["total_bytes"]]
    end
  end

  def test_leaks
    with_app do |pid|
      order("lose")
      result = mwrap("leaks", pid.to_s, "--format", "json")
      assert_equal 1, result.status.exitstatus, result.to_s
      assert_in_delta MB, row(JSON.parse(result.out), LOSE)["lost_bytes"], 100_000
      assert_match(/#{pid}: command not found/, mwrap("leaks", "--", pid.to_s).err)
    end
  end

  def test_a_stopped_worker_holds_up_nobody
    with_app do |master|
      worker = start_worker
      Process.kill(:STOP, worker)
      assert_match(/app.rb\n *#{worker} .*gives no answer/, cli("ps", master).out)
    end
  end

  def test_a_stopped_worker_is_still_named_once_its_backlog_is_full
    with_app do |master|
      worker = start_worker
      Process.kill(:STOP, worker)
      succeed(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-e", "200.times { Mwrap::Remote.new(#{worker}).reachable? }")

      assert_match(/left out: process #{worker} takes no more connections/, mwrap("report", master.to_s).err)
      assert_match(/app.rb\n *#{worker} .*takes no more connections/, cli("ps", master).out)
    end
  end

  def test_refusals
    { %w[snapshot 99999999 -o a] => /does not exist/, %w[snapshot 99999999] => /say where/, %w[top 0] => /not exist/,
      %w[ps gone.pid] => /gone.pid: cannot be read: No such file/,
      %w[ps puma] => /"puma" is not a pid/, %w[report 99999999 --watch soon] => /takes a time/,
      %w[report . --gc] => /needs the pid/, %w[leaks --stack 9 99999999] => /cannot change a running/ }
      .each { |words, message| assert_refused(message, *words) }
    with_server("sleep", "sleep", "600") { |pid| assert_refused(/is not listening.*MWRAP=1/, "memory", pid) }
  end
end
