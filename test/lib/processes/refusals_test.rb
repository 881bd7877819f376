# frozen_string_literal: true

require "support/attaching"

class AttachRefusalsTest < MwrapTest
  include AttachHelper

  ECHO = "puts 'ready'; puts defined?(Mwrap).inspect while $stdin.gets"

  def test_bad_arguments
    [[], %w[puma], %w[1 2], %w[0]].product(%w[attach detach]) do |words, command|
      assert_refused(/give one pid/, mwrap(command, *words))
    end
    assert_refused(/does not exist/, mwrap("attach", "999999999"))
    assert_refused(/--every needs --out/, mwrap("attach", "--every", "1m", "999999999"))
    assert_refused(/--stack needs/, mwrap("attach", "--stack", "0", "999999999"))
  end

  def test_no_gdb
    assert_unharmed(/needs gdb.*apt-get install gdb/, start(ECHO), env: { "PATH" => folder })
  end

  def test_not_a_ruby
    program = launch("cat")
    program.ask

    assert_refused(/is not a Ruby/, mwrap("attach", program.pid.to_s))
    assert_equal "alive", program.ask("alive")
  end

  def test_the_wrong_ruby
    assert_unharmed(/runs Ruby \d\.\d, and this mwrap was built for.*Install the gem with that Ruby/,
                    start(ECHO, command: [other_ruby]))
  end

  # Nobody may trace a process that is not dumpable, without the capability that root gives up here.
  def test_no_permission
    program = start("PRCTL.call(4, 0); #{ECHO}")
    humbly = Process.euid.zero? ? %w[setpriv --bounding-set=-sys_ptrace --inh-caps=-sys_ptrace] : []

    assert_refused(/may not be traced.*sudo/, run_program(*humbly, *LAUNCHER, "attach", program.pid.to_s))
    assert_equal "nil", program.ask
  end

  def test_a_stopped_process_stays_so
    program = start(ECHO)
    Process.kill(:STOP, program.pid)
    eventually { program.state == "T" }

    assert_refused(/is stopped.*kill -CONT/, mwrap("attach", program.pid.to_s))
    assert_equal "T", program.state
  end

  def test_a_process_that_was_launched
    program = start(ECHO, command: [*LAUNCHER, RUBY])

    assert_refused(/tracked already/, mwrap("attach", program.pid.to_s))
    assert_refused(/started under mwrap/, mwrap("detach", program.pid.to_s))
    deaf = start(ECHO, command: [*LAUNCHER, "--no-listen", RUBY])

    assert_refused(/tracked already, but does not listen/, mwrap("attach", deaf.pid.to_s))
  end

  def test_a_failure_inside_the_process_is_told_and_the_program_prints_nothing
    program = start(ECHO)

    assert_refused(/could not start tracking: out: needs a folder/,
                   mwrap("attach", "--out", "app.rb/x", program.pid.to_s))
    assert_equal '"constant"', program.ask
  end

  def test_after_a_timeout_the_blocked_call_goes_on_and_the_job_does_nothing
    program = start(<<~RUBY)
      read = Fiddle::Function.new(Fiddle::Handle::DEFAULT["read"], [Fiddle::TYPE_INT, Fiddle::TYPE_VOIDP, Fiddle::TYPE_LONG],
                                  Fiddle::TYPE_LONG, need_gvl: true)
      require "io/nonblock"
      $stdin.nonblock = false
      puts "ready"
      puts read.call(0, +"...", 3)
      (Thread.list - [Thread.main]).each(&:join)
      puts defined?(Mwrap).inspect
    RUBY

    assert_refused(/runs on untracked.*--timeout/, mwrap("attach", "--timeout", "2", program.pid.to_s))
    eventually { !program.traced? }

    assert_equal %w[3 nil], [program.ask("ab"), program.line]
  end

  def test_an_interrupted_or_killed_command_leaves_the_process_running
    %i[INT KILL].each do |signal|
      program = start("puts 'ready'; puts 'alive' while $stdin.gets")
      command = launch(*LAUNCHER, "attach", program.pid.to_s, env: { "TMPDIR" => folder })
      Thread.pass until program.traced? || command.io.wait_readable(0.001)
      Process.kill(signal, -command.pid)

      assert_equal "alive", program.ask
      eventually { !program.traced? }

      assert_equal "alive", program.ask
    end
  end

  private

  def assert_unharmed(pattern, program, **options)
    assert_refused(pattern, mwrap("attach", program.pid.to_s, **options))
    assert_equal "nil", program.ask
  end
end
