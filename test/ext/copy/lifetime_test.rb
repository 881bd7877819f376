# frozen_string_literal: true

require "test_helper"
require "support/listening"

# A copy of the process runs nobody else's code, and ends with its host or its client.
class CopyLifetimeTest < MwrapTest
  include Listening

  HANDLERS = %(require "./fork_handlers"\n)

  def test_no_fork_handler_and_no_profilers_hook_runs
    extension "fork_handlers"
    source = "#{HANDLERS}require 'mwrap'; Mwrap::Heap.dump('a.json'); puts; sleep"
    listening(source, "--out", "out", "--every", "1") do |pid|
      assert_match(/"part":"end"/, ask(pid, "heap dump").last.lines.last)
      assert_match(/\Aok \d+\z/, ask(pid, "leaks").first)
      assert_equal ["marking"], log.uniq
      assert_empty children(pid)
    end
  end

  def test_a_copy_that_meets_a_held_lock_is_made_again
    extension "fork_handlers"
    listening("#{HANDLERS}hold_lock(true); puts; gets; hold_lock(false); sleep") do |pid, pipe|
      client = connect(pid).tap { |socket| socket.puts("heap dump") }
      sleep 0.01 while log.empty?
      pipe.puts
      head, first, *, last = client.read.b.lines

      assert_equal ["ok stream\n", "start", "end"], [head, *[first, last].map { |line| JSON.parse(line)["part"] }]
    end
  end

  def test_a_copy_that_is_stuck_each_time_says_so
    extension "fork_handlers"
    message, left = observe(<<~RUBY)
      #{HANDLERS}hold_lock(true)
      message = (Mwrap::Heap.dump("a.json") rescue $!.message)
      report message, File.read("/proc/self/task/\#$$/children")
    RUBY

    assert_match(/\Athe heap dump made no progress: it waits for a lock/, message)
    assert_equal ["", ["marking"]], [left, log.uniq]
    assert_includes 2..40, log.size
  end

  # The copy's timer then interrupts its writes half-way.
  def test_a_slow_client_gets_every_byte
    listening("puts; gets") do |pid|
      client, = stalled_dump(pid)
      text = "".b
      text << client.read(200_000).tap { sleep 0.02 } until client.eof?

      assert_equal "end", text.lines.map { |line| JSON.parse(line.force_encoding("UTF-8").scrub) }.last["part"]
    end
  end

  def test_no_copy_becomes_the_init_of_a_new_pid_namespace
    write("app.rb", <<~RUBY)
      require "mwrap"
      Fiddle::Function.new(Fiddle::Handle::DEFAULT["unshare"], [:int], :int).call(new_pid_namespace = 0x20000000)
      Mwrap::Heap.dump("a.json") rescue puts $!.message
      p system("true")
    RUBY

    assert_match(/\Athe heap dump cannot copy .* new pid namespace.\ntrue\n\z/,
                 succeed("unshare", "-r", *LAUNCHER, "--no-listen", RUBY, "-rfiddle", "app.rb").out)
  end

  def test_a_copy_ends_with_its_host_its_client_or_a_term
    [->(pid, _, _) { Process.kill(:KILL, pid) }, ->(_, client, _) { client.close },
     ->(_, _, copy) { Process.kill(:TERM, copy) }].each do |ending|
      listening("puts; sleep") do |pid|
        client, copy = stalled_dump(pid)
        ending.call(pid, client, copy)
        sleep 0.01 while running?(copy)

        refute running?(copy)
      end
    end
  end

  def test_an_exec_leaves_no_child_and_a_failed_one_lets_dumps_go_on
    script = 'read list </proc/$$/task/$$/children; echo "[$list]"'
    ["exec('sh', '-c', #{script.dump})", "exec(#{script.dump}, unsetenv_others: true)"].each do |exec|
      listening("puts; gets; (exec('/no/such') rescue puts); gets; #{exec}") do |pid, pipe|
        client, copy = stalled_dump(pid)
        pipe.puts
        pipe.gets

        refute running?(copy)
        clients = [client, stalled_dump(pid).first]
        pipe.puts

        assert_equal "[]\n", pipe.gets
        clients.each(&:close)
      end
    end
  end

  private

  def log = File.exist?("#{folder}/handlers.log") ? File.readlines("#{folder}/handlers.log", chomp: true) : []
  def children(pid) = Dir.glob("/proc/#{pid}/task/*/children").flat_map { |file| File.read(file).split.map(&:to_i) }

  def running?(pid)
    !File.read("/proc/#{pid}/stat").include?(") Z ")
  rescue Errno::ENOENT, Errno::ESRCH
    false
  end

  # The client reads no further, so the copy blocks on its output.
  def stalled_dump(pid)
    client = connect(pid).tap { |socket| socket.puts("heap dump") }
    2.times { client.gets }
    [client, children(pid).fetch(0)]
  end
end
