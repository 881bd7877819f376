# frozen_string_literal: true

require "test_helper"
require "support/listening"

class ControlSocketTest < MwrapTest
  include Listening

  NOBODY = 65_534

  def test_each_fork_listens_and_other_children_do_not
    listening(<<~RUBY) do |pid, _, line|
      reader, writer = IO.pipe
      worker = fork { Thread.pass; writer.puts; sleep }
      reader.gets
      puts [worker, spawn("sleep", "1000")].join(" ")
      sleep
    RUBY
      worker, other = line.split

      assert_equal [pid.to_s, worker], [facts(pid)["pid"], facts(worker)["pid"]]
      assert_empty socket_files(other)
    end
  end

  def test_the_program_sees_no_thread_and_no_descriptor
    script = "p Thread.list.size, Dir.children('/proc/self/fd').sort, IO.pipe.map(&:fileno)"

    assert_equal succeed(RUBY, "-e", script).out, succeed(*LAUNCHER, RUBY, "-e", script).out
  end

  def test_it_outlasts_a_program_that_closes_every_descriptor
    listening(<<~RUBY) do |pid|
      close = Fiddle::Function.new(Fiddle.dlopen(nil)["close"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT)
      (3..1000).each { |fd| close.call(fd) unless File.readlink("/proc/self/fd/\#{fd}").start_with?("anon_inode") rescue nil }
      puts
      sleep
    RUBY
      assert_equal pid.to_s, facts(pid)["pid"]
    end
  end

  def test_its_threads_take_no_signals_and_never_wake_while_idle
    listening("puts; sleep") do |pid|
      ask(pid, "status")
      own = Dir.glob("/proc/#{pid}/task/*").select { |task| File.read("#{task}/comm") == "mwrap\n" }
      switches = -> { own.map { |task| File.read("#{task}/status")[/^voluntary_ctxt_switches:.*/] } }
      sleep 0.05 until own.all? { |task| File.read("#{task}/stat").include?(") S ") }
      before = switches.call
      sleep 0.5

      assert_equal [2, before], [own.size, switches.call]
      own.each { |task| assert_match(/^SigBlk:\tfffffffe7ffbfeff$/, File.read("#{task}/status")) }
    end
  end

  def test_files_are_private_and_go_at_exit_or_with_the_next_process
    listening("puts; sleep") { assert_equal 0o700, File.stat(File.dirname(socket_files.first)).mode & 0o777 }
    stale = socket_files
    listening("puts; sleep") do |pid, pipe|
      ask(pid, "status")

      assert_equal [1, []], [stale.size, stale & socket_files]
      Process.kill(:TERM, pid)
      pipe.read

      assert_empty socket_files
    end
  end

  def test_another_user_is_refused_even_past_the_folder
    skip "only root can be another user" unless Process.euid.zero?
    listening("puts; sleep") do |pid|
      path = socket_files(pid).first
      client = "Process::UID.change_privilege(#{NOBODY}); print UNIXSocket.new(#{path.dump}).read"
      File.chmod(0o755, folder)

      assert_match(/EACCES/, run_program(RUBY, "-rsocket", "-e", client).err)
      File.chmod(0o777, File.dirname(path), path)

      assert_equal "error only the process's own user and root may ask it.\n",
                   succeed(RUBY, "-rsocket", "-e", client).out
    end
  end

  def test_the_program_runs_with_no_folder_to_listen_in
    FileUtils.mkdir_p("#{folder}/open/mwrap-#{Process.euid}", mode: 0o755)
    ["/proc", "#{folder}/open"].each do |place|
      result = succeed(*LAUNCHER, RUBY, "-rmwrap", "-e", "print 1", env: { "MWRAP" => "sockets:#{place}" })

      assert_equal "1", result.out
      assert_one_line(/no control socket.*--no-listen/, result.err)
    end
  end

  def test_no_listen_and_a_bare_preload_start_no_thread
    script = "print Dir.glob('/proc/self/task/*/comm').count { File.read(_1) == \"mwrap\\n\" }"

    assert_equal %w[0 0], [mwrap("--no-listen", RUBY, "-e", script).out, succeed(RUBY, "-e", script, env: PRELOAD).out]
  end
end
