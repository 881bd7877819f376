# frozen_string_literal: true

require "test_helper"
require "support/listening"
require "support/raw_snapshot"

class ControlRequestsTest < MwrapTest
  include Listening

  WAITS = ["sleep", "Thread.new { sleep }.join", "Thread.new { sleep }; Queue.new.pop", "$stdin.read",
           "IO.select([$stdin])", "Thread.new { loop { Thread.pass } }; sleep 1000"].freeze

  def test_an_idle_ruby_collects_when_asked_and_goes_on_waiting
    WAITS.each do |wait|
      listening("%w[CHLD USR1 USR2].each { |name| trap(name) { abort name } }; puts; #{wait}; abort 'woke'") do |pid|
        before = facts(pid, "gc_stat").fetch("gc.major_gc_count").to_i

        assert_match(/\Aok \d+\z/, ask(pid, "snapshot gc").first, wait)
        assert_operator facts(pid).fetch("gc.major_gc_count").to_i, :>, before
        assert_empty File.read("#{folder}/err")
      end
    end
  end

  def test_a_call_that_an_interrupt_would_cancel_is_left_alone_until_it_ends
    extension("released")
    listening(<<~RUBY) do |pid, pipe|
      require "./released"
      Thread.new { $stdin.gets && Thread.main.raise("enough") }
      begin
        query
        abort "cancelled"
      rescue RuntimeError
        puts
        sleep
      end
    RUBY
      assert_match(/\Aok \d+ busy\z/, ask(pid, "snapshot gc").first)
      pipe.puts || pipe.gets

      assert_match(/\Aok \d+\z/, ask(pid, "snapshot gc").first)
      assert_empty File.read("#{folder}/err")
    end
  end

  def test_a_fiber_that_is_dropped_inside_such_a_call_stops_no_wake_up
    extension("released")
    listening('require "./released"; Fiber.new { stream { Fiber.yield } }.resume; puts; sleep') do |pid|
      sleep 0.01 until File.read("/proc/#{pid}/stat")[/\) (.)/, 1] == "S"

      assert_match(/\Aok \d+\z/, ask(pid, "snapshot gc").first)
    end
  end

  def test_a_call_is_not_cancelled_beside_a_fiber_that_is_paused_in_another
    extension("released")
    listening('require "./released"; Fiber.new { stream { Fiber.yield } }.resume; query; abort "cancelled"') do |pid|
      assert_match(/\Aok \d+ busy\z/, ask(pid, "snapshot gc").first)
      assert_empty File.read("#{folder}/err")
    end
  end

  def test_a_fork_can_be_woken_though_its_parent_cannot
    extension("released")
    listening('require "./released"; Thread.new { $stdin.gets && fork { puts($$) || sleep } }; query') do |_, pipe|
      child = Integer(pipe.puts || pipe.gets)
      sleep 0.02 until socket_files(child).any?

      assert_match(/\Aok \d+\z/, ask(child, "snapshot gc").first)
    end
  end

  def test_zlib_raises_nothing_when_asked_to_collect
    listening(<<~RUBY) do |pid|
      require "stringio"; require "zlib"
      text = "abc" * 2_000_000
      puts
      loop { Zlib::GzipWriter.wrap(StringIO.new) { |file| file.write(text) } }
    RUBY
      10.times { assert_match(/\Aok \d+\z/, ask(pid, "snapshot gc").first) }
      assert_empty File.read("#{folder}/err")
    end
  end

  # The second round is the test: by then, no garbage that holds a block is left.
  def test_ages_count_a_gc_that_freed_no_block
    ["", ",locate:portable"].product([["", "--gc"], ["GC.start"]]) do |locate, (collect, *flags)|
      env = { "MWRAP" => "sockets:#{folder}#{locate}" }
      listening(<<~RUBY, env: env) do |pid, pipe|
        $kept = Array.new(2)
        puts
        2.times { |n| $stdin.getbyte; $kept[n] = "x" * 5_000_000; #{collect}; $stdout.putc(10) }
        sleep
      RUBY
        megabytes = Array.new(2) do
          pipe.puts || pipe.gets
          report = succeed(*LAUNCHER, *%W[report #{pid} --min-age 1 --format json], *flags, env: env)
          JSON.parse(report.out)["rows"].find { _1["location"].match?(/\A(-e|app\.rb):/) }["live_bytes"] / 1_000_000
        end
        assert_equal [5, 10], megabytes, [env, flags]
      end
    end
  end

  def test_snapshots_work_while_the_gvl_is_stuck
    listening(<<~RUBY) do |pid|
      kept = Fiddle.malloc(30_000_000)
      pause = Fiddle::Function.new(Fiddle.dlopen(nil)["sleep"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT, need_gvl: true)
      puts
      loop { pause.call(1000) }
    RUBY
      sleep 0.01 until File.read("/proc/#{pid}/stat")[/\) (.)/, 1] == "S"
      waiting = connect(pid).tap { |socket| socket.write("snapshot gc\n") }
      File.binwrite("#{folder}/now.mwrap", ask(pid, "snapshot").last)
      rows = JSON.parse(succeed(*LAUNCHER, "report", "--format=json", "now.mwrap").out)["rows"]

      assert_equal 30, rows.find { |row| row["location"] == "app.rb:2" }["live_bytes"] / 1_000_000
      assert_match(/\Aok \d+( busy)?\n/, waiting.gets)
    end
  end

  def test_heap_requests_work_beside_a_const_added_that_locks_as_zeitwerks_does
    listening(<<~RUBY) do |pid|
      LOCK = Mutex.new
      Module.prepend(Module.new { def const_added(name) = LOCK.synchronize { name } })
      puts
      sleep
    RUBY
      succeed(*LAUNCHER, "heap", "dump", pid.to_s, "-o", "heap.json")

      assert_includes File.binread("#{folder}/heap.json"), '"name":"LOCK"'
      assert_equal "ok 0", ask(pid, "heap trace on").first
    end
  end

  def test_reset_zeroes_the_totals_and_keeps_what_is_live
    listening("Fiddle.malloc(30_000_000); puts; sleep") do |pid|
      assert_equal "ok 0", ask(pid, "reset").first
      assert_operator facts(pid)["bytes_allocated"].to_i, :<, 1_000_000
      assert_operator facts(pid)["live_bytes"].to_i, :>, 30_000_000
    end
  end

  def test_scans_take_turns_and_an_abandoned_one_leaves_no_process
    listening("$kept = Array.new(100_000) { 'k' * 700 }; puts; sleep") do |pid|
      connect(pid).tap { |socket| socket.write("leaks\n") }.close
      heads = Array.new(3) { Thread.new { ask(pid, "leaks").first } }.map(&:value)

      assert_equal 3, heads.grep(/\Aok \d+\z/).size, heads
      assert_empty(Dir.glob("/proc/#{pid}/task/*/children").sum("") { |list| File.read(list) })
    end
  end

  def test_bad_requests_do_no_harm
    random = Random.new(6)
    listening("puts; puts gets") do |pid, pipe|
      ["", "snapshot ", "SNAPSHOT", "snapshot\0", "eval exit!", *Array.new(50) { random.bytes(40) }].each do |request|
        assert_match(/\Aerror that is no request/, ask(pid, request).first)
      end
      assert_equal "error the request is too long.", ask(pid, "x" * 3000).first
      assert_match(/preload cannot be taken out/, ask(pid, "stop").first)
      assert_raises(Errno::EPIPE, Errno::ECONNRESET) { connect(pid).write("x" * 50_000_000) }
      pipe.puts("alive")

      assert_equal "alive\n", pipe.gets
    end
  end

  def test_stuck_clients_hold_up_nobody
    listening("30_000.times { |n| eval('?x * 999', nil, n.to_s * 9) }; puts; sleep") do |pid|
      stuck = Array.new(80) { |n| connect(pid).tap { |socket| socket.write(n < 3 ? "snapshot\n" : "snap") } }

      assert_equal pid.to_s, facts(pid)["pid"]
      assert_equal "error the request was not finished.\n", stuck.last.read
    end
  end
end
