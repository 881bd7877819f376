# frozen_string_literal: true

require "shellwords"
require "lib/processes_helper"

# mwrap top, in a tmux server of the test's own.
class TopTest < ProcessesTest
  def test_keys
    with_app("--stack", "all") do |pid|
      in_top(pid) do
        see(/B of memory, sorted by memory.*most in  line\n *~?3.\d MB +3.0 MB .* #{pid}  #{HOLD}  \[boot\]/m)
        press("Enter", /def hold.*Object#outer_caller.*boot.*#{pid}@/m)
        press("Escape", /sorted by memory/)
        press("t", /most in  tag\n.*boot  \[#{HOLD}\]/m)
        press("t", /most in  line/)
        press("l", /sorted by live/)
        press("r", /took .* tag\n.*boot\n +~3.0 MB at #{HOLD}/)
        press("?", /Mark a baseline/)
        press("q", /status 0/)
      end
    end
  end

  def test_baselines_and_growth
    with_app do |pid|
      in_top(pid) do
        press("b", /sorted by change.*as of the last GC/m)
        order("more")
        press("g", /2.0 MB .* ~?\+2.\d MB .*#{MORE}/) { tmux("send-keys", "g") }
        press("b", /sorted by change.*2.0 MB [^\n]* 0 B [^\n]*#{MORE}/m)
        order("$dripping = true")
        press("g", /by growth.*most in  line\n[^\n]* ~?\+[^\n]* ~?\+[^\n]*#{DRIP}/m) { tmux("send-keys", "g") }
        press("q", /status 0/)
      end
    end
  end

  def test_a_buffer_that_fills_has_changed_by_its_resident_part
    with_app do |pid|
      order("LOG = 'l' * 100_000_000; eval('def drip = LOG << (?l * 25_000)', nil, 'log.rb'); $dripping = drip")
      in_top(pid) do
        press("g", /by growth.*most in  line\n[^\n]* ~?\+[\d.]+ MB +~?\+[^\n]*log.rb:1/m) { tmux("send-keys", "g") }
        press("q", /status 0/)
      end
    end
  end

  def test_processes_that_come_and_go
    with_app do |master|
      in_top(master, "--no-gc") do
        press("b", /sorted by change.*may pass for growth/m)
        order("more")
        see(/most in  line\n *~?2.\d MB +2.0 MB .* ~?\+2.\d MB .*#{MORE}/)
        worker = start_worker
        see(/2 processes.*worker \\x1B\[31m/m)
        Process.kill(:STOP, worker)
        see(/process #{worker} has not answered/)
        press("p", /top: process #{[master, worker].min},/)
        Process.kill(:KILL, worker)
        see(/top: 1 process,/) { tmux("send-keys", "p") }
        press("q", /status 0/)
      end
    end
  end

  def test_resizing
    with_app do |pid|
      in_top(pid) do
        tmux(*%w[resize-window -x 50 -y 8])
        see(/\Amwrap top.*\n.*an hour  line\n(.*app.rb.*\n|.+\n){5}q quit/)
        tmux(*%w[resize-window -x 3 -y 1])
        tmux(*%w[resize-window -x 100 -y 40])
        see(/most in  line\n(.*\n){30,}q quit/)
        press("C-c", /status 0/)
      end
    end
  end

  def test_suspended_and_killed
    with_app do |pid|
      in_top(pid) do
        press("C-z", /status 148/)
        assert_restored
        tmux("send-keys", "clear; fg; echo status $?", "Enter")
        see(/sorted by memory/)
        press("c", /sorted by change/)
        Process.kill(:TERM, Integer(File.read("#{folder}/top.pid")))
        see(/status 143/)
      end
    end
  end

  def test_without_a_terminal
    with_app do |pid|
      assert_match(/\Amwrap top: 1 process[^\e]* 3.0 MB .*#{HOLD}[^\e]*\z/, cli("top", pid).out)
      frames = cli("top", pid, *%w[--frames 2 --every 100ms --format json]).out.lines.map { JSON.parse(_1) }
      assert_equal([[[pid], 3]] * 2, frames.map { [pids(_1), megabytes(_1, HOLD)] })
    end
  end

  private

  def tmux(*words) = succeed("tmux", "-S", "tmux.sock", "-f", File::NULL, *words).out

  def in_top(*words)
    write("top.sh", "echo $$ > top.pid; exec #{[*LAUNCHER, "top", "--every", "200ms", *words].shelljoin}")
    tmux(*%w[new-session -d -x 100 -y 30 dash -i])
    @modes = modes
    tmux("send-keys", "sh top.sh; echo status $?", "Enter")
    see(/most in/)
    yield
    assert_restored
  ensure
    tmux("kill-server")
  end

  def modes
    formats = %w[pane_tty alternate_on cursor_flag wrap_flag].map { "\#{#{_1}}" }
    tty, *screen = tmux("display", "-p", formats.join(" ")).split
    [screen, succeed("stty", "-g", "-F", tty).out]
  end

  def assert_restored = assert_equal(@modes, modes)

  # The block is called before each look.
  def press(key, pattern, &)
    tmux("send-keys", key)
    see(pattern, &)
  end

  def see(pattern)
    screen = ""
    300.times do
      yield if block_given?
      (screen = tmux("capture-pane", "-p")).match?(pattern) ? (return pass) : sleep(0.2)
    end
    flunk "never saw #{pattern.inspect}:\n#{screen}"
  end
end
