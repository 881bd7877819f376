# frozen_string_literal: true

require "test_helper"
require "support/listening"

# Kernels, sandboxes and tools under which mwrap must work as it does here.
class PlatformsTest < MwrapTest
  include Listening

  def test_large_pages
    [64, 256].each do |kib|
      env = { "LD_PRELOAD" => fixture_library("large_pages.c", "-DPAGE=#{kib * 1024}UL") }
      churn = 'my @kept = map { "x" x 700 } 1..200_000; undef @kept; print "done"'

      assert_unchanged("ls", "/", env: env)
      assert_equal "done", assert_unchanged("perl", "-e", churn, env: env).out
    end
  end

  def test_valgrind_finds_no_fault_in_the_hooks
    script = "def down(n) = n.zero? ? 0 : [1].sum { 'x' * 999 && down(n - 1) }; p down(300)"
    ["", "stack:all"].each do |options|
      result = succeed("valgrind", "-q", "--undef-value-errors=no", "--soname-synonyms=somalloc=none", RUBY,
                       "--disable-gems", "-e", script, env: PRELOAD.merge("MWRAP" => options))

      assert_equal "0\n", result.out
      refute_match(/Invalid (read|write).*\n.*( mw_|mwrap\.so)/, result.err)
    end
  end

  def test_a_program_with_address_sanitizer_that_allows_a_preload
    File.write(source = "#{folder}/sanitized.c", "#include <stdio.h>\nint main(void) { puts(\"done\"); }")
    program = compile("sanitized", "gcc", "-fsanitize=address", source)
    env = { "ASAN_OPTIONS" => "verify_asan_link_order=0:detect_leaks=0" }

    assert_equal "done\n", assert_unchanged(program, env: env).out
  end

  def test_a_control_socket_where_no_thread_may_have_its_own_descriptors
    listening(<<~RUBY, wrapper: [fixture("old_docker.c")]) do |pid, pipe|
      def sockets = Dir.children("/proc/self/fd").count { File.socket?("/proc/self/fd/\#{_1}") && _1.to_i > 2 }
      puts
      gets
      Process.wait(fork { Thread.pass; p sockets })
      file = IO.for_fd(900, autoclose: false).reopen(File.open("precious", "w"))
      puts
      gets
      p file.write("mine")
      sleep
    RUBY
      assert_match(/"part":"end"/, ask(pid, "heap dump").last.lines.last)
      pipe.puts

      assert_equal "1\n", pipe.gets
      pipe.gets
      connect(pid).close
      sleep 0.01 until File.socket?("/proc/#{pid}/fd/901")
      pipe.puts

      assert_equal [pid.to_s, "4\n", ""], [facts(pid)["pid"], pipe.gets, File.read("#{folder}/err")]
    end
  end

  def test_a_dump_with_shared_descriptors_uses_no_low_number_and_closes_none_of_the_programs
    listening(<<~RUBY, wrapper: [fixture("old_docker.c")]) do |pid, pipe|
      puts
      gets
      sockets = Dir.children("/proc/self/fd").map(&:to_i).select { _1 > 2 && File.socket?("/proc/self/fd/\#{_1}") }
      files = sockets.map { IO.for_fd(_1, autoclose: false).reopen(File.open("precious", "a")) }
      p sockets.sort
      gets
      p files.map { _1.syswrite("mine") }
    RUBY
      client = connect(pid).tap { |socket| socket.puts("heap dump") }
      2.times { client.gets }
      pipe.puts

      assert_equal "[900, 901, 902]\n", pipe.gets
      client.read
      pipe.puts

      assert_equal "[4, 4, 4]\n", pipe.gets
    end
  end

  # From 3.3, Ruby has a second thread of its own, and the call fails without mwrap too.
  def test_no_listen_lets_a_program_enter_a_user_namespace
    script = "print Fiddle::Function.new(Fiddle::Handle::DEFAULT['unshare'], [:int], :int).call(0x10000000)"
    bare, listening, quiet = [[], LAUNCHER, [*LAUNCHER, "--no-listen"]].map do |launcher|
      succeed(*launcher, RUBY, "-rfiddle", "-e", script).out
    end

    assert_equal [ruby_at_least?("3.3") ? "-1" : "0", "-1", bare], [bare, listening, quiet]
  end

  def test_tracing_objects_never_crashes_a_program_with_ractors
    ractors = "Array.new(4) { Ractor.new { 1 } }.each { _1.respond_to?(:value) ? _1.value : _1.take }"
    is_buggy = %w[3.1.4 3.2.3].any? { |fixed| RUBY_VERSION[0, 3] == fixed[0, 3] && !ruby_at_least?(fixed) }
    result = succeed(*LAUNCHER, "--trace-objects", RUBY, "-W0", "-e", ractors)

    assert_equal is_buggy, result.err.include?("objects are no longer traced: this Ruby crashes")
    listening("$VERBOSE = nil; Ractor.new { sleep }; puts; gets; #{ractors}; puts :alive; sleep") do |pid, pipe|
      assert_match(is_buggy ? /\Aerror this Ruby crashes/ : /\Aok/, ask(pid, "heap trace on").first)
      pipe.puts

      assert_equal "alive\n", pipe.gets
    end
  end

  def test_a_result_can_be_printed_in_a_trap
    assert_equal [String] * 3, observe(<<~RUBY)
      first = Mwrap.snapshot
      results = [Mwrap.memory, Mwrap.leaks]
      trap(:USR1) { report([Mwrap.snapshot - first, *results].map { |result| result.to_s.class }) }
      Process.kill(:USR1, $$)
    RUBY
  end
end
