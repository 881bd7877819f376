# frozen_string_literal: true

require "lib/report_helper"

# Real libraries, leaking in a real process.
class SymbolsTest < ReportTest
  OFFSET = /\Alibleak\.so\+0x\h+\z/
  NATIVE = { "MWRAP" => "bt:8" }.freeze

  def test_a_leak_shows_its_ruby_caller_and_its_c_function
    record("report_leak.c")
    line = File.readlines("#{ROOT}/test/fixtures/report_leak.c").index { |text| text.include?("LEAK") } + 1

    assert_equal ["hidden_helper (libleak.so report_leak.c:#{line})",
                  "report_leak (libleak.so report_leak.c:#{line + 5})"], stack.first(2)
    assert_equal ["Fiddle::Function#call", "Object#guilty (app.rb:3)", "<main> (app.rb:4)"], stack.last(3)
    assert_empty stack.grep(/libruby|mwrap\.so|libc\.so/)
    assert_equal "hidden_helper (libleak.so)", leak("native")["location"]
  end

  def test_a_stripped_function_does_not_borrow_its_neighbours_name
    record("report_leak.c", "-s")

    assert_match OFFSET, stack[0]
    assert_equal "report_leak (libleak.so)", stack[1]
  end

  def test_a_changed_or_missing_library_gives_offsets
    record("report_leak.c")
    FileUtils.cp(fixture_library("report_leak.cpp"), "#{folder}/libleak.so")

    assert_equal 2, stack.grep(OFFSET).size
    File.unlink("#{folder}/libleak.so")

    assert_match OFFSET, leak("native")["location"]
    assert_match(/Missing or changed.*libleak\.so/, report("out", "--by", "stack").out)
  end

  def test_without_a_build_id_the_files_date_decides
    record("report_leak.c", "-Wl,--build-id=none")

    assert_match(/\Ahidden_helper /, leak("native")["location"])
    FileUtils.touch("#{folder}/libleak.so", mtime: Time.now + 60)

    assert_match OFFSET, leak("native")["location"]
  end

  def test_cxx_names_are_demangled_and_containers_passed_over
    record("report_leak.cpp")

    assert_equal "shop::Basket::fill(unsigned long) (libleak.so)", leak("native")["location"]
  end

  def test_missing_tools_are_mentioned_once
    record("report_leak.c")
    result = report("out", "--format", "folded", env: { "PATH" => folder })

    assert_equal 1, result.err.scan("Install binutils").size
    assert_match(/guilty.*;libleak\.so\+0x\h+ 7000000$/, result.out)
  end

  def test_a_program_that_names_its_own_frames_sees_no_child
    named, signals, status, error, left = observe(<<~RUBY, env: NATIVE)
      #{naming}
      system("exit 7")
      signals = []
      trap(:CHLD) { signals << :child }
      descriptors = Dir.children("/proc/self/fd").size
      named = names
      left = [Dir.glob("/proc/self/task/*/children").sum("") { File.read(_1) }, Dir.children("/proc/self/fd").size - descriptors]
      report named, signals, $?.exitstatus, error_from { Process.wait }, left
    RUBY

    assert_equal [true, [], 7, Errno::ECHILD, ["", 0]], [named, signals, status, error, left]
  end

  def test_frames_are_named_in_a_program_that_ignores_its_children
    assert observe("#{naming}trap(:CHLD, 'IGNORE')\nreport names", env: NATIVE)
  end

  # As a subreaper, the program is given any tool whose helper has ended.
  def test_a_tool_that_hangs_can_be_interrupted_and_holds_none_of_the_programs_files
    assert_equal ["", ""], beside_a_hung_tool(<<~RUBY)
      Fiddle::Function.new(Fiddle::Handle::DEFAULT["prctl"], %i[int long], :int).call(36, 1)
      WRITER.close
      rest = READER.read
      NAMING.kill.join
      report rest, Dir.glob("/proc/self/task/*/children").sum("") { File.read(_1) }
    RUBY
  end

  def test_the_output_of_a_tool_that_was_killed_is_not_used
    record("report_leak.c")
    tool("nm", 'PATH=${PATH#*:} nm "$@"; kill -KILL $$')
    result = report("out", "--format", "folded", env: { "PATH" => "#{folder}/tools:#{ENV.fetch("PATH")}" })

    assert_includes result.err, "Native frames lack names or lines: nm"
    refute_includes result.out, "hidden_helper"
  end

  def test_a_tools_helper_is_no_worker
    assert_equal [2, []], beside_a_hung_tool(<<~RUBY)
      require "mwrap/processes/cluster"
      cluster = Mwrap::Cluster.new($$)
      report cluster.pids.size, cluster.forks
    RUBY
  end

  def test_a_tool_ends_with_a_program_that_is_killed
    assert beside_a_hung_tool(<<~RUBY)
      Process.wait(fork { start_tool && Process.kill(:KILL, $$) })
      tool = "/proc/\#{Integer(File.read("tool"))}/exe"
      report(#{Children::SECONDS_BEFORE_HUNG * 10}.times.any? { sleep(0.05) && !File.exist?(tool) })
    RUBY
  end

  private

  def tool(name, script)
    write("tools/#{name}", "#!/bin/sh\n#{script}\n")
    File.chmod(0o755, "#{folder}/tools/#{name}")
  end

  def beside_a_hung_tool(source)
    tool("readelf", "echo $$ > tool; exec /bin/sleep 1000")
    observe(<<~RUBY, env: NATIVE.merge("PATH" => "#{folder}/tools"))
      #{naming}
      def start_tool = File.write("tool", "") && Thread.new { names }.tap { sleep 0.01 until File.size?("tool") }
      READER, WRITER = IO.pipe
      NAMING = start_tool
      #{source}
    RUBY
  end

  # Defines `names`, which says whether a C function of the process could be named from inside it.
  def naming
    <<~RUBY
      require "fiddle"
      LIBRARY = Fiddle.dlopen(#{fixture_library("report_leak.c").dump})
      Fiddle::Function.new(LIBRARY["report_leak"], [:size_t], :void).call(7_000_000)
      def names = Mwrap.snapshot.rows(by: :native).any? { _1.location.include?("hidden_helper") }
    RUBY
  end

  def record(source, *flags)
    FileUtils.cp(fixture_library(source, *flags), "#{folder}/libleak.so")
    write("app.rb", <<~RUBY)
      require "fiddle"
      LEAK = Fiddle::Function.new((LIBRARY = Fiddle.dlopen("./libleak.so"))["report_leak"], [:size_t], :void)
      def guilty = LEAK.call(7_000_000)
      guilty
    RUBY
    succeed(*LAUNCHER, *%w[--stack all --native 32 --out out], RUBY, "app.rb")
  end

  def leak(by) = rows_of("out", "--by", by).find { |row| row["live_bytes"].between?(7 * MB, 7.01 * MB) }
  def stack = leak("stack").fetch("stack")
end
