# frozen_string_literal: true

require "test_helper"

class HeapPageBodyTest < MwrapTest
  def test_counts_match_ruby_as_the_heap_grows_and_shrinks
    counts = observe(<<~RUBY)
      def counts
        GC.start
        [GC.stat(:heap_allocated_pages), Mwrap::HeapPageBody.each { |*| $seen += 1 } || $seen]
      ensure
        $seen = 0
      end
      $seen = 0
      small = counts
      $objects = Array.new(500_000) { Object.new }
      large = counts
      $objects.clear
      9.times { GC.start }
      report small, large, counts
    RUBY

    assert_equal counts.map(&:first), counts.map(&:last)
    assert_operator counts[1][0], :>, [counts[0][0], counts[2][0]].max
  end

  def test_an_object_lies_in_a_page_that_is_listed
    assert observe(<<~RUBY)
      size = GC::INTERNAL_CONSTANTS[:HEAP_PAGE_SIZE]
      address = Fiddle.dlwrap(Object.new)
      report Mwrap::HeapPageBody.each.one? { |start, generation| (start...start + size).cover?(address) && generation <= GC.count }
    RUBY
  end

  def test_statistics_start_empty_fill_and_survive_a_reset
    empty, filled, same_hash = observe(<<~RUBY)
      empty = Mwrap::HeapPageBody.stat
      3.times do
        $objects = Array.new(500_000) { Object.new }
        $objects.clear
        9.times { GC.start }
      end
      Mwrap.reset
      report empty, hash = Mwrap::HeapPageBody.stat, Mwrap::HeapPageBody.stat(hash).equal?(hash)
    RUBY

    assert_equal [-1, -1, 0], empty.values_at(:deathspan_min, :deathspan_max, :resurrects)
    assert_operator filled[:resurrects], :>, 0
    %w[lifespan deathspan].each { |kind| assert_spans(filled, kind) }
    assert same_hash
  end

  private

  def assert_spans(stat, kind)
    min, max, mean, stddev = %w[min max mean stddev].map { |name| stat.fetch(:"#{kind}_#{name}") }

    assert_equal [Integer, Integer, Float, Float], [min, max, mean, stddev].map(&:class)
    assert_operator min, :>=, 0
    assert_includes min..max, mean
    assert_includes 0..(max - min), stddev
  end
end
