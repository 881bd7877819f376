# frozen_string_literal: true

require "support/late_start"

# Ways in which following Ruby's objects could harm the program.
class ObjectHookTest < MwrapTest
  include LateHelper

  # Ruby's table of pages is reallocated as the heap grows. Freed memory is filled, so a stale read shows.
  def test_a_heap_that_outgrows_its_table_of_pages
    assert_same(<<~RUBY, "MALLOC_PERTURB_" => "165")
      kept = []
      kept << Array.new(1000) { "x" * 600 } while kept.size < 1750
      p kept.size
    RUBY
  end

  def test_dead_objects_with_ids_that_another_fiber_sweeps
    assert_same(<<~RUBY, "MWRAP" => "objects:all")
      20.times do
        20_000.times { "abc".dup.object_id }
        marker = Fiber.new { GC.start(immediate_sweep: false) || Fiber.yield }.tap(&:resume)
        GC.start
        marker.resume
      end
      p :done
    RUBY
  end

  def test_removed_hooks_do_not_pile_up_while_a_thread_waits_in_a_trace_point
    dead = observe(<<~RUBY)
      def stop_here = nil
      point = TracePoint.new(:call) { sleep if _1.method_id == :stop_here }.tap(&:enable)
      Thread.new { stop_here }.then { |thread| Thread.pass until thread.stop? }
      point.disable
      600_000.times { "x" * 5000 }
      report TracePoint.stat.values.sum(&:last)
    RUBY

    assert_operator dead, :<, 40
  end

  def test_the_count_of_hooks_does_not_change
    assert_equal 1, observe("report Array.new(3000) { 1000.times { 'x' * 500 } && TracePoint.stat.values }.uniq.size")
  end

  # Ruby makes the error on the signal's stack, and crashes if that starts a GC, even without mwrap.
  def test_a_stack_that_overflows_in_large_steps
    extension("released")
    assert_same(<<~RUBY, "MWRAP" => "objects:all")
      require "./released.so"
      GC.disable
      p(Array.new(12) do |trial|
        GC.start
        Thread.new do
          recurse(1200 + (trial * 260))
        rescue SystemStackError
          calls = 0
          TracePoint.new(:c_call) { calls += 1 }.enable { 1.to_s }
          calls
        end.value
      end)
    RUBY
  end

  # From Ruby 3.4, Ractors can fail with poisoned frees even without mwrap.
  # So can 3.3's exit, where a Ractor's thread may start after the VM is freed.
  def test_the_first_ractor_is_made_while_lines_are_traced
    poison = { "MALLOC_PERTURB_" => "165", "GLIBC_TUNABLES" => "glibc.malloc.tcache_count=0" }
    assert_same(<<~RUBY, { "RUBYOPT" => "-W0" }.merge(RUBY_VERSION < "3.4" ? poison : {}))
      lines = []
      TracePoint.new(:line) { lines << _1.lineno if _1.path == __FILE__ }.enable do
        ractor = Ractor.new { Ractor.new { 1 }.then { _1.respond_to?(:value) ? _1.value : _1.take } }
        p ractor.respond_to?(:value) ? ractor.value : ractor.take
      end
      p lines
      $stdout.flush
      exit!(true)
    RUBY
  end

  def test_a_trace_point_in_another_ractor
    assert_same(<<~RUBY, "RUBYOPT" => "-W0")
      def traced = nil
      ractor = Ractor.new do
        calls = 0
        TracePoint.new(:call) { calls += 1 if _1.method_id == :traced }.enable(target_thread: nil) do
          Ractor.receive
          100.times { traced }
        end
        calls
      end
      sleep 0.2
      300_000.times { "x" * 1000 }
      p ractor.send(1).then { _1.respond_to?(:value) ? _1.value : _1.take }
    RUBY
  end

  def test_a_restart_forgets_mappings
    first, second = late(<<~RUBY)
      map = Fiddle::Function.new(lazily("#{fixture_library("mapper.c")}")["map_shared"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_VOID)
      report Mwrap.start { map.call(8 << 20) || Mwrap.snapshot.mapped_bytes }, Mwrap.start { Mwrap.snapshot.mapped_bytes }
    RUBY

    assert_equal [8 << 20, 0], [first, second]
  end

  private

  def assert_same(source, env)
    write("app.rb", source)
    refute_empty assert_unchanged(RUBY, "app.rb", env: env).out
  end
end
