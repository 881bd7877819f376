# frozen_string_literal: true

require "support/late_start"

# Mwrap.measure and the assertions, with no launcher unless a test says so.
class MeasureTest < MwrapTest
  include LateHelper

  WORK = <<~RUBY
    def at_once = Array.new(300_000) { Object.new }.size # at once
    def in_batches = 300.times { Array.new(1000) { Object.new } }
  RUBY

  def test_figures_and_rows
    figures, row, line, tracking = late(<<~RUBY)
      usage = Mwrap.measure do
        Fiddle.free(Fiddle.malloc(30_000_000)) # spike
        "x" * 2_000_000
      end
      report([usage.peak_bytes, usage.allocated_bytes, usage.retained_bytes, usage.value.size],
             usage.to_h[:rows].first, marked("spike"), Mwrap.tracking?)
    RUBY

    [30_000_000, 32_000_000, 2_000_000, 2_000_000].zip(figures) { |want, got| assert_in_delta want, got, 10_000 }
    assert_equal [line, false], [row[:location], tracking]
    assert_in_delta 30_000_000, row[:live_bytes], 1000
    assert_empty row[:stack].grep(/mwrap/i)
  end

  def test_what_a_blocking_call_left_on_the_stack_is_not_retained
    assert_operator late(<<~RUBY).max, :<, 200_000
      works = [-> { File.write(File::NULL, "x" * 2_000_000) }, -> { ["x" * 2_000_000].each { sleep 0.001 } }]
      report((works * 3).map { |work| Mwrap.measure { work.call && nil }.retained_bytes })
    RUBY
  end

  def test_objects_are_exact_with_or_without_the_launcher_and_its_objects
    source = <<~RUBY
      #{WORK}usage = Array.new(2) { Mwrap.measure { at_once } }.last
      report usage.peak_bytes, usage.retained_bytes
    RUBY
    [late(source), observe(source), observe(source, env: { "MWRAP" => "objects:off" })].each do |peak, retained|
      assert_in_delta 300_000 * 48, peak, 20_000
      assert_operator retained, :<, 20_000
    end
  end

  def test_a_verdict_does_not_depend_on_the_state_of_the_heap
    verdicts = late(<<~RUBY)
      #{WORK}def verdicts = %i[at_once in_batches].map { |work| Mwrap.measure_against("4MB") { send(work) }.under_limit? }
      fresh = verdicts
      $pins = Array.new(2_000_000) { Object.new }.each_slice(100).map(&:first)
      report fresh, verdicts
    RUBY

    assert_equal [[false, true]] * 2, verdicts
  end

  def test_other_threads_are_left_out_and_named
    peak, notes = late(<<~RUBY)
      usage = Mwrap.measure { Thread.new { "x" * 9_000_000 }.join }
      report usage.peak_bytes, usage.notes
    RUBY

    assert_operator peak, :<, 2_000_000
    assert_match(/Other threads and fibers took 9.\d MB/, notes.join)
  end

  def test_an_enumerator_counts_through_the_gcs_that_measuring_runs
    peaks = late(<<~RUBY)
      def peak = Mwrap.measure { Enumerator.new { _1 << Array.new(50) { "x" * 1_000_000 } }.next }.peak_bytes
      report peak, Fiber.new { peak }.resume
    RUBY

    peaks.each { |peak| assert_in_epsilon 50_000_000, peak, 0.05 }
  end

  def test_a_peak_of_garbage_says_so_unless_a_limit_kept_it_out
    notes = late(<<~RUBY)
      churn = -> { 100.times { "x" * 1_000_000 } }
      usages = [Mwrap.measure(&churn), Mwrap::Measurement.take("8MB", &churn), Mwrap.measure { "x" * 9_000_000 }]
      report usages.map { _1.notes.grep(/garbage/).size }
    RUBY

    assert_equal [1, 0, 0], notes
  end

  def test_it_nests_and_leaves_the_gc_as_it_was
    inner, outer, disabled, collections = late(<<~RUBY)
      inner = nil
      outer = Mwrap.measure { $a = "a" * 3_000_000; inner = Mwrap.tag("t") { Mwrap.measure { $b = "b" * 5_000_000 } } }
      GC.disable
      collections = Mwrap.measure { GC.count.then { |count| 40.times { "c" * 1_000_000 } && GC.count - count } }.value
      report inner.peak_bytes, outer.peak_bytes, GC.enable, collections
    RUBY

    assert_in_delta 5_000_000, inner, 10_000
    assert_in_delta 8_000_000, outer, 50_000
    assert_equal [true, 0], [disabled, collections]
  end

  def test_a_kill_is_not_lost_while_it_collects
    values = late(<<~RUBY)
      KEPT = Array.new(100_000) { +"x" }
      report(Array.new(10) do
        started = Queue.new
        thread = Thread.new { Mwrap.measure { started << 1 && 20_000.times { "x" * 1_000_000 } }.value }
        started.pop && thread.kill.value
      end)
    RUBY

    assert_equal [nil] * 10, values
  end

  def test_mappings_count_when_they_move_and_under_a_seccomp_filter
    peaks = late(<<~RUBY)
      Warning[:experimental] = false
      def peak = Mwrap.measure { IO::Buffer.new(1 << 20).tap { _1.resize(40 << 20) }.tap { _1.clear(1) }.free }.peak_bytes
      plain = peak
      prctl = Fiddle::Function.new(Fiddle::Handle::DEFAULT["prctl"], [Fiddle::TYPE_LONG] * 5, Fiddle::TYPE_INT)
      allow_all = [6, 0, 0, 0x7fff0000].pack("SCCL")
      program = [1, Fiddle::Pointer[allow_all].to_i].pack("Sx6Q")
      (prctl.call(38, 1, 0, 0, 0) + prctl.call(22, 2, Fiddle::Pointer[program].to_i, 0, 0)).zero? or abort
      report plain, peak
    RUBY

    peaks.each { |peak| assert_in_epsilon 40 << 20, peak, 0.05 }
  end

  def test_a_new_start_forgets_the_runs_of_the_last
    tags = late(<<~RUBY)
      Mwrap.start { Mwrap.tag("first") { "x" * 999_999 } }
      Mwrap.tag("while stopped") { 1 }
      report Mwrap.start { Mwrap.tag("second") { 1 } && Mwrap.snapshot.runs.tags.map(&:name) }, 0
    RUBY

    assert_equal [["second"], 0], tags
  end

  def test_bad_calls
    errors = late(<<~RUBY)
      report error_from { Mwrap.measure }, error_from { Mwrap.measure_against("soon") { 1 } },
             error_from { Mwrap.quiet { Mwrap.measure { 1 } } }.name, error_from { Mwrap.measure { raise IOError } },
             Mwrap.tracking?
    RUBY

    assert_equal [ArgumentError, ArgumentError, "Mwrap::Error", IOError, false], errors
  end

  def test_minitest_and_rspec_fail_with_the_line
    write("work.rb", WORK)
    write("app.rb", <<~RUBY)
      require "minitest/autorun"
      require "mwrap/minitest"
      require "mwrap/rspec"
      require "./work"
      class Limits < Minitest::Test
        def test_passes = assert_memory_under("4MB") { in_batches }
        def test_fails = assert_memory_under(4_000_000, "the export") { at_once }
      end
      spec = Object.new.extend(RSpec::Matchers)
      spec.expect { in_batches }.to spec.use_memory_under("4 MB")
      spec.expect { print "once" }.to spec.use_memory_under("4 MB").and(spec.output("once").to_stdout)
      puts spec.use_memory_under("4 MB").and(spec.output("").to_stdout).matches?(-> { at_once }) || "failed together"
      spec.expect { at_once }.not_to spec.use_memory_under("4 MB")
      puts spec.use_memory_under("4 MB").tap { _1.matches?(-> { at_once }) }.failure_message
    RUBY
    out = run_program(RUBY, "-I#{ROOT}/lib", "app.rb", env: { "MT_NO_PLUGINS" => "1" }).out

    assert_includes out, "failed together"
    assert_match(/to use memory under 4 MB\nThe block needed 14.4 MB at once.*14.4 MB .* work.rb:1/m, out)
    assert_match(/the export\nExpected to need under 4000000.*work.rb:1.*2 runs, 2 assertions, 1 failures/m, out)
  end
end
