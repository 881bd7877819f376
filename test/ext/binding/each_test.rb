# frozen_string_literal: true

require "test_helper"

class EachTest < MwrapTest
  def test_yields_six_values_with_ages_in_gc_counts
    row, frozen = observe(<<~RUBY)
      def take = Fiddle.malloc(1000) # take
      2.times { take }
      GC.disable
      Mwrap.reset
      young, old, _kept = Array.new(3) { take }
      2.times { GC.start }
      Fiddle.free(young)
      3.times { GC.start }
      Fiddle.free(old)
      Mwrap.each { |*row| report(row, row[0].frozen?) if row[0] == marked(:take) }
    RUBY

    assert_equal [["app.rb:1", 3000, 3, 2, 7, 5], true], [row, frozen]
  end

  def test_a_total_must_exceed_the_minimum
    assert_equal [true, false], observe(<<~RUBY)
      Fiddle.malloc(100_000) # take
      total = at(:take).total
      report [total - 1, total].map { |min| Mwrap.each(min).any? { |name, *| name == marked(:take) } }
    RUBY
  end

  def test_the_blocks_own_allocations_are_not_tracked
    assert_equal [nil, nil], observe(<<~RUBY)
      result = Mwrap.each do
        Fiddle.malloc(1000) # inside
      end
      report result, at(:inside)
    RUBY
  end

  def test_an_enumerator_leaves_its_caller_tracked
    assert_equal [Enumerator, 6, 1], observe(<<~RUBY)
      rows = Mwrap.each
      first = rows.next
      Fiddle.malloc(1001) # after
      report rows.class, first.size, blocks_of(1001, at(:after))
    RUBY
  end

  def test_the_block_may_do_anything
    assert_equal [RuntimeError, :broke, 7, :slept, :switched, true, 1], observe(<<~RUBY)
      raised = error_from { Mwrap.each { raise "no" } }
      broke = Mwrap.each { break :broke }
      forked = Mwrap.each { break Process.wait2(fork { Mwrap.each {}; exit 7 }).last.exitstatus }
      slept = Mwrap.each { Thread.new { Mwrap.reset; Array.new(999) { "x" * 999 } }.join; sleep 0.01; break :slept }
      switched = Fiber.new { Mwrap.each { Fiber.yield :switched } }.resume
      nested = Mwrap.each { |name| Mwrap.each { Mwrap.reset }; GC.start; break Mwrap[name].each {}.name == name }
      Fiddle.malloc(1001) # after
      report raised, broke, forked, slept, switched, nested, blocks_of(1001, at(:after))
    RUBY
  end

  def test_in_a_frozen_thread
    assert observe("report Thread.new { Thread.current.freeze; Mwrap.each.any? }.value")
  end

  def test_locations_are_utf8_or_else_binary
    assert_equal ["café.rb:1", "bad\xFF.rb:1".b], observe(<<~'RUBY')
      ["café.rb", "bad\xFF.rb"].each { |file| eval("Fiddle.malloc(1001)", binding, file) }
      report locations.grep(/\A(caf|bad)/)
    RUBY
  end
end
