# frozen_string_literal: true

require "test_helper"

# Takes cores of real processes, by the kernel and by gcore.
class CoreTest < MwrapTest
  # Ruby has no handler for this signal, so the core is of the very moment.
  DUMP_CORE = "Process.kill(:XCPU, $$); sleep"
  GlibcFigures = Struct.new(:used, :free, :mapped, :mapped_blocks)

  attr_reader :glibc

  private

  def program = fixture("core_subject.c")

  # The command must die of a signal. Returns the core's name.
  def kernel_core(*command, name: "core", filter: nil, **options)
    pattern = File.read("/proc/sys/kernel/core_pattern").chomp
    skip "the kernel does not write cores to the working folder" unless pattern.match?(/\Acore(\.%p)?\z/)
    command = ["sh", "-c", "echo #{filter} > /proc/self/coredump_filter; exec \"$@\"", "sh", *command] if filter
    result = run_program(*command, rlimit_core: Process.getrlimit(:CORE).last, **options)
    assert_predicate result.status, :coredump?, result.to_s.scrub
    note_figures(result.out)
    name.tap { File.rename(Dir.glob("#{folder}/core{,.#{result.pid}}").first, "#{folder}/#{name}") }
  end

  # The command must print a line, and then wait for its input to end.
  def gcore(*command, env: {})
    IO.popen(ENVIRONMENT.merge(env), command, "r+", chdir: folder, unsetenv_others: true, err: File::NULL) do |io|
      note_figures(io.gets)
      succeed("gcore", "-o", "taken", io.pid.to_s)
      "taken.#{io.pid}"
    end
  end

  def note_figures(line) = @glibc = GlibcFigures.new(*line.to_s.split.first(4).map(&:to_i))

  def ruby_core(source, *flags, tracked: true, **options)
    write("app.rb", "#{source}#{DUMP_CORE}\n")
    kernel_core(*(tracked ? [*LAUNCHER, *flags, RUBY, "-rmwrap"] : [RUBY]), "app.rb", **options)
  end

  def json(*arguments, status: 0)
    result = mwrap(*arguments, "--format", "json")

    assert_equal [status, ""], [result.status.exitstatus, result.err], result.to_s
    JSON.parse(result.out)
  end

  def heap_of(core) = json("memory", core).fetch("processes").first
  def lost_blocks(leaks) = leaks.fetch("rows").to_h { |row| row.values_at("location", "lost_blocks") }

  def assert_refused(pattern, *arguments, **options)
    result = mwrap(*arguments, **options)

    assert_equal [2, ""], [result.status.exitstatus, result.out], result.to_s
    assert_one_line pattern, result.err
  end

  # A thread's cache is in use as far as mallinfo2 knows.
  def assert_agrees_with_glibc(heap, slack: 0)
    used, cached, free = %w[used_bytes cached_bytes free_bytes].map { |key| heap.fetch("arenas").sum { _1.fetch(key) } }

    assert_in_delta glibc.used, used + cached, slack + (glibc.used / 100)
    assert_in_delta glibc.free, free, glibc.free / 100
    assert_equal [glibc.mapped, glibc.mapped_blocks], heap.fetch("mapped_chunks").values_at("used_bytes", "used_blocks")
  end
end
