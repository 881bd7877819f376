# frozen_string_literal: true

require "test_helper"

# Other users of Ruby's events on objects and the GC get the answers that they get without mwrap.
class ProfilersTest < MwrapTest
  WORK = <<~RUBY
    def kept = Array.new(20_000) { Object.new }
    def garbage = 150_000.times { |n| "n" * (n % 90) }
    def work = (garbage; $kept = kept; garbage)
    work
  RUBY

  def test_object_space_tracing
    assert_same_answers <<~RUBY
      require "objspace"
      ObjectSpace.trace_object_allocations { work }
      p $kept.map { [ObjectSpace.allocation_sourceline(_1), ObjectSpace.allocation_method_id(_1)] }.tally
    RUBY
  end

  def test_counts_of_objects_and_of_trace_points
    assert_same_answers <<~RUBY
      calls = Hash.new(0)
      TracePoint.new(:call, :c_call) { calls[_1.method_id] += 1 }.enable { work }
      p calls
      p Array.new(3) { GC.stat(:total_allocated_objects).then { |before| work; GC.stat(:total_allocated_objects) - before } }.last
      p [GC.disable, work.class, GC.enable, GC.enable]
    RUBY
  end

  def test_memory_profiler
    assert_same_answers(<<~RUBY, with_gem("memory_profiler", "1.1.0"))
      require "memory_profiler"
      result = MemoryProfiler.report { $kept = kept; 40_000.times { "n" * 70 } }
      p result.allocated_objects_by_location, result.retained_objects_by_location.first
    RUBY
  end

  def test_stackprof
    assert_same_answers(<<~RUBY, with_gem("stackprof", "0.2.27"))
      require "stackprof"
      profile = Array.new(2) { StackProf.run(mode: :object) { work } }.last
      p profile[:samples], profile[:frames].values.to_h { _1.values_at(:name, :samples) }.select { _2 > 0 }.sort
    RUBY
  end

  def test_vernier
    needs_ruby ">= 3.3"
    assert_same_answers(<<~RUBY, with_gem("vernier", "1.12.0"))
      require "vernier"
      p Array.new(2) { Vernier.trace_retained { work } }.last.main_thread[:weights].count(40) / 100
      p Array.new(2) { Vernier.profile(allocation_interval: 1) { work } }.last.main_thread[:allocations][:samples].size / 100
    RUBY
  end

  def test_hooks_still_run_after_the_machines_stack_has_overflowed
    assert_same_answers <<~RUBY
      deep = Class.new { def inspect = [Object.new, self.class.new].inspect }
      Thread.new do
        deep.new.inspect
      rescue SystemStackError
        lines = 0
        TracePoint.new(:line) { lines += 1 }.enable { kept }
        p lines > 20_000
      end.join
    RUBY
  end

  private

  def assert_same_answers(source, env = {})
    write("app.rb", WORK + source)
    %w[1m all].each do |objects|
      refute_empty assert_unchanged(RUBY, "app.rb", env: env.merge("MWRAP" => "objects:#{objects}")).out
    end
  end
end
