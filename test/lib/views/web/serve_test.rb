# frozen_string_literal: true

require_relative "web_helper"
require "support/listening"

# mwrap serve.
class WebServeTest < MwrapTest
  include Listening
  include WebHelper

  def test_on_puma
    write("config/puma.rb", "abort 'the configuration of another application was run'")
    with_sleeper do |pid|
      with_serve(pid, "--allow-host", "Ops.example") do |address|
        assert_serves pid, address
        hosts = %w[localhost:1 [::1]:80 ops.example evil.example localhost.evil.example 10.1.2.3]
        assert_equal(%w[200 200 200 403 403 403],
                     hosts.map { |host| fetch("#{address}/", "Host" => host, "X-Forwarded-Host" => "localhost").code })
        assert_match(/cum%\n *87\d\d\.\d+kB.*idle\.rb:1$/, pprof_top("#{address}/debug/pprof/heap?gc=1"))
        assert_match(/^Type: alloc_space$.*idle\.rb:1$/m, pprof_top("#{address}/debug/pprof/allocs"))
        assert_refused(/cannot listen on 127.0.0.1 port \d+: Address already in use/, "--port", address[/\d+\z/],
                       env: with_gem("puma", "6.6.1"))
      end
    end
  end

  def test_on_the_oldest_and_the_newest_puma
    with_sleeper do |pid|
      %w[5.6.9 8.0.2].each do |version|
        with_serve(pid, env: with_gem("puma", version)) do |address|
          assert_serves pid, address
          TCPSocket.open("127.0.0.1", URI(address).port) do |socket|
            assert_match(/ 400 /, (socket << "no request\r\n\r\n").gets)
          end
          assert_equal "200", fetch("#{address}/metrics").code
        end
      end
    end
  end

  def test_growth_shows_a_leak_in_a_program_that_makes_no_garbage
    listening(<<~RUBY, env: { "MWRAP" => nil }) do |pid, pipe|
      $k = Array.new(3); puts; 3.times { |n| $stdin.getbyte; $k[n] = "x" * 1_000_000; $stdout.putc(10) }; sleep
    RUBY
      with_serve(pid) do |address|
        grow = ->(path) { pipe.puts || (pipe.gets && fetch(address + path).body) }
        grow["/growth"]
        assert_in_delta 1_000_000, JSON.parse(grow["/growth?format=json"]).dig("rows", 0, "growth_bytes"), 5000
        assert_in_delta 3_000_000, grow["/metrics?gc=1"][/^mwrap_site_live_bytes.*app.rb:2.* (\d+)$/, 1].to_i, 20_000
      end
    end
  end

  def test_on_webrick_with_a_process_that_stops
    with_sleeper do |pid|
      with_serve(pid, "--server", "webrick", env: with_gem("webrick", "1.9.1")) do |address|
        assert_serves pid, address
        assert_equal "403", fetch("#{address}/", "Host" => "evil.example").code
        Process.kill(:STOP, pid)
        eventually("the stop") { File.read("/proc/#{pid}/stat").include?(") T ") }
        assert_includes fetch("#{address}/metrics").body, "mwrap_silent_processes 1\n"
        assert_includes fetch("#{address}/").body, "Left out: process #{pid} is stopped."
      ensure
        Process.kill(:CONT, pid)
      end
    end
  end

  def test_refusals
    assert_refused(/--port takes/, "--port", "65536")
    assert_refused(/takes pids/, "app")
    assert_refused(/cannot write to standard output/, "--port", "0", out: "/dev/full", env: with_gem("puma", "6.6.1"))
    assert_refused(/server nothing cannot be loaded/, "--server", "nothing")
    %w[puma webrick rack rackup/handler].each { |name| write("none/#{name}.rb", "raise LoadError") }
    assert_refused(/gem install puma/, env: { "RUBYLIB" => "#{folder}/none" })
  end

  private

  def pprof_top(url) = succeed(*%w[go tool pprof -top -unit kB], url, env: { "PPROF_TMPDIR" => folder }).out

  def with_sleeper
    write("idle.rb", %(Mwrap.tag("kept") { KEPT = "x" * 9_000_000 }\nwarn "ready"\nsleep\n))
    with_server("idle", *LAUNCHER, RUBY, "-rmwrap", "#{folder}/idle.rb") do |pid|
      await_log("idle", /ready/)
      yield pid
    end
  end

  def assert_serves(pid, address)
    assert_equal ["#{folder}/idle.rb:1", "kept", pid.to_s], cells(fetch("#{address}/").body, "sites")[0].last(3)
    each = fetch("#{address}/each/8000000").body
    assert_equal(["#{folder}/idle.rb:1"], cells(each, "locations").map { |row| row[5] })
    ages = cells(fetch(address + each[%r{href="(/at/.*?)"}, 1]).body, "blocks").select { |row| row[3] == "kept" }
    assert_in_delta 9_000_000, ages.sum { |row| Integer(row[0]) }, 5000
    assert_includes fetch("#{address}/heap_pages").body, "GC.stat(:count)"
  end

  def assert_refused(message, *arguments, **options)
    result = mwrap("serve", *arguments, **options)
    assert_equal 2, result.status.exitstatus
    assert_match(/\Amwrap: .*#{message}.*\n\z/, result.err)
  end
end
