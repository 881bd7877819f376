# frozen_string_literal: true

require "test_helper"

class QuietTest < MwrapTest
  def test_nests_and_returns_the_blocks_value
    assert_equal [[1, 2], 1, LocalJumpError, []], observe(<<~RUBY)
      nested = Mwrap.quiet { |outer| Mwrap.quiet { |inner| [outer, inner] } }
      error_from { Mwrap.quiet { raise "no" } }
      report nested, Mwrap.quiet { |depth| depth }, error_from { Mwrap.quiet }, Thread.current.keys.grep(/mwrap/)
    RUBY
  end

  def test_hides_allocations_and_counts_frees
    on_both_paths [0, 0, 1], <<~RUBY
      malloc = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_LONG)
      block = Fiddle.malloc(1001) # before
      Mwrap.quiet { Fiddle.malloc(1002) + malloc.call(1003) + Fiddle.realloc(block, 1004) } # inside
      Fiddle.malloc(1005) # after
      report (1002..1004).sum { |size| blocks_of(size, at(:inside)) }, blocks_of(1001, at(:before)), blocks_of(1005, at(:after))
    RUBY
  end

  def test_covers_only_the_calling_fiber
    on_both_paths [1, 1, 1, 0], <<~RUBY
      paused = Fiber.new do
        Mwrap.quiet do
          Fiber.new { Fiddle.malloc(1001) }.resume # 1001
          Thread.new { Fiddle.malloc(1002) }.join # 1002
          Fiber.yield
          Fiddle.malloc(1004) # 1004
        end
      end
      paused.resume
      Fiddle.malloc(1003) # 1003
      paused.resume
      report (1001..1004).map { |size| blocks_of(size, at(size)) }
    RUBY
  end

  def test_an_abandoned_fiber_does_not_silence_the_next
    on_both_paths 500, <<~RUBY
      500.times do |n|
        Fiber.new { Mwrap.quiet { Fiddle.malloc(1); Fiber.yield } }.resume
        GC.start if n % 10 == 0
        Fiber.new { Fiddle.malloc(1001) }.resume # next
      end
      report blocks_of(1001, at(:next))
    RUBY
  end

  def test_follows_a_thread_across_native_threads
    assert_equal [0, 1600], observe(<<~RUBY, env: { "RUBY_MN_THREADS" => "1" })
      threads = Array.new(8) do
        Thread.new do
          200.times do
            Mwrap.quiet { Thread.pass; Fiddle.malloc(1001) } # quiet
            sleep 0.0001; Fiddle.malloc(1002) # loud
          end
        end
      end
      threads.each(&:join)
      report blocks_of(1001, at(:quiet)), blocks_of(1002, at(:loud))
    RUBY
  end

  private

  def on_both_paths(expected, source)
    [{}, PORTABLE].each { |env| assert_equal expected, observe(source, env: env), env.inspect }
  end
end
