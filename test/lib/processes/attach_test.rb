# frozen_string_literal: true

require "support/attaching"

class AttachTest < MwrapTest
  include AttachHelper

  LEAK_ON_REQUEST = <<~RUBY
    puts "ready"
    while $stdin.gets
      100.times { Fiddle.malloc(10_000) }
      puts "done"
    end
  RUBY
  WAITS = { sleep: "sleep 1000", queue: "Thread.new { sleep 1000 }; Queue.new.pop",
            select: "IO.select([($kept = IO.pipe)[0]], nil, nil, 1000)",
            child: "system('sleep', '1000')", fiber: "Fiber.new { sleep 1000 }.resume" }.freeze

  def test_an_idle_ruby_is_tracked_by_line_and_afresh_each_time
    program = start(LEAK_ON_REQUEST)
    2.times do
      assert_match(/\ATracking process #{program.pid}\.\nOlder blocks are unknown/, attach(program.pid))
      assert_equal "done", program.ask
      assert_in_delta 1_000_000, live_bytes(program.pid, "app.rb:3"), 2000
      assert_equal "No longer tracking process #{program.pid}.\n", detach(program.pid)
      assert_equal "done", program.ask
    end
    assert_refused(/not listening/, mwrap("detach", program.pid.to_s))
  end

  WAITS.each do |name, wait|
    define_method("test_does_not_end_a_wait_in_#{name}") do
      program = start("trap(:USR1) { puts 'signal' }; puts 'ready'; #{wait}; puts 'woken'; sleep")
      attach(program.pid)
      detach(program.pid)
      Process.kill(:USR1, program.pid)

      assert_equal "signal", program.line
    end
  end

  def test_a_busy_ruby_under_each_jit
    jit_flags.each do |flags|
      program = start(<<~RUBY, command: [RUBY, *flags])
        def work(n) = (1..n).sum { |i| ("x" * 2000).size - 2000 + i }
        Thread.new { $stdin.gets; $done = true }
        puts "ready"
        (work(100) == 5050 or abort "wrong") until $done
        puts "right"
      RUBY
      attach(program.pid)
      eventually { live_bytes(program.pid, "app.rb:1").positive? }
      detach(program.pid)

      assert_equal "right", program.ask
    end
  end

  def test_waits_while_faults_are_blocked_and_so_keeps_rubys_handler
    program = start(<<~RUBY)
      mask = Fiddle::Function.new(Fiddle::Handle::DEFAULT["sigprocmask"], [Fiddle::TYPE_INT] + [Fiddle::TYPE_VOIDP] * 2, 0)
      faults = [1 << Signal.list["SEGV"] - 1].pack("Qx120")
      mask.call(0, faults, nil)
      puts "ready"
      $stdin.gets && mask.call(1, faults, nil)
      puts "unblocked"
      sleep
    RUBY

    assert_refused(/runs on untracked/, mwrap("attach", "--timeout", "1", program.pid.to_s))
    eventually { !program.traced? }
    program.ask
    attach(program.pid)

    assert_equal 1, File.read("/proc/#{program.pid}/status")[/^SigCgt:\s+(\h+)/, 1].hex[Signal.list["SEGV"] - 1]
  end

  def test_leaves_a_bundle_without_mwrap_as_it_was
    write("Gemfile", "")
    program = start(<<~RUBY)
      require "bundler/setup"
      state = -> { [$LOAD_PATH.dup, Gem.loaded_specs.keys, ENV.to_h, Thread.list, Dir.children("/proc/self/fd")] }
      before = state.call
      puts "ready"
      puts state.call == before while $stdin.gets
    RUBY
    attach(program.pid)

    eventually { program.ask == "true" }
  end

  def test_a_ruby_that_has_loaded_mwrap_and_options_with_awkward_text
    program = start("require 'mwrap'; #{LEAK_ON_REQUEST}", command: [RUBY, "-I#{ROOT}/lib"])
    out = "a \"b\" 'c' \#{exit} \\ é $(d)\ne"
    attach(program.pid, "--stack", "all", "--native", "8", "--sample", "4k", "--out", out, "--every", "1h", "--keep=2")
    program.ask
    detach(program.pid)

    assert_match(/estimates/, succeed(*LAUNCHER, "report", out).then { _1.out + _1.err })
  end

  def test_a_gem_in_a_folder_with_an_awkward_name
    home = FileUtils.mkdir_p("#{folder}/a \"b\" \#{c} é%s").first
    FileUtils.cp_r(["#{ROOT}/bin", "#{ROOT}/lib"], home)
    program = start(LEAK_ON_REQUEST)

    assert_match(/Tracking/, succeed(RUBY, "#{home}/bin/mwrap", "attach", program.pid.to_s).out)
    detach(program.pid)
  end

  def test_a_master_stands_for_its_workers_old_and_new
    master = start(<<~RUBY)
      spawn("sleep", "1000")
      puts "ready"
      fork { INVITE.call; puts Process.pid; sleep } while $stdin.gets
    RUBY
    old = master.ask

    assert_equal [master.pid.to_s], attach(master.pid, "--no-workers").scan(/Tracking process (\d+)/).flatten
    assert_equal [old], attach(master.pid).scan(/Tracking process (\d+)/).flatten
    new = master.ask
    eventually { mwrap("report", new).status.success? }

    assert_equal [master.pid.to_s, old, new].sort, detach(master.pid).scan(/\d+/).sort
  end

  def test_forks_that_end_meanwhile_are_no_failure
    master = start(<<~RUBY)
      puts "ready"
      loop { Array.new(4) { |n| fork { INVITE.call && sleep(0.02 * n) && exit! } }.each { Process.wait(_1) } }
    RUBY

    3.times do
      assert_includes attach(master.pid), "Tracking process #{master.pid}."
      assert_includes detach(master.pid), "No longer tracking process #{master.pid}."
    end
  end

  # libc's system() keeps the main thread from any safe point until the other Ractor has met a request.
  # Finalizers make that one run Ruby's jobs, and a request is the only code that it compiles.
  def test_a_request_that_another_ractor_takes_is_made_again
    program = start(<<~RUBY)
      require "fiddle"
      Warning[:experimental] = false
      RubyVM::InstructionSequence.singleton_class.prepend(Module.new { def compile(*) = File.write("met", "") && super })
      Ractor.new do
        finalizer = proc {}
        until File.exist?("met")
          100.times { ObjectSpace.define_finalizer(Object.new, finalizer) }
          GC.start || sleep(0.02)
        end
      end
      Fiddle::Function.new(Fiddle::Handle::DEFAULT["system"], [:const_string], :int)
                      .call("echo ready; until [ -e met ]; do sleep 0.05; done")
      sleep
    RUBY

    assert_includes attach(program.pid), "Tracking process #{program.pid}."
  end

  def test_a_busy_puma_fails_no_request
    outcomes = with_busy_puma do |puma|
      2.times do
        attach(puma.pid)
        eventually { live_bytes(puma.pid, "config.ru:5").positive? }
        detach(puma.pid)
      end
    end

    assert_equal ["200"], outcomes.keys
  end
end
