# frozen_string_literal: true

require "test_helper"

# Only a part of a long growth is watched. A row's variance, over its bytes, shows what one toss stands for.
class LongGrowthTest < MwrapTest
  SAMPLE = 64 * 1024
  PROGRAM = <<~RUBY
    def grow(count) = count.times { $list = [$list] }
    def then_grow(count) = count.times { $list = [$list] }
    def row(location) = Mwrap.snapshot.rows.find { _1.location == location }
    def toss(row) = row.object_variance / row.object_bytes
  RUBY

  def test_each_line_of_a_long_growth_is_measured_from_a_part_of_it
    (1..3).each do |seed|
      first, second, toss = grown(<<~RUBY, seed)
        grow(700_000)
        then_grow(500_000)
        report(row("app.rb:1").object_bytes, row("app.rb:2").object_bytes, toss(row("app.rb:2")))
      RUBY

      assert_in_epsilon 28_000_000, first, 0.04
      assert_in_epsilon 20_000_000, second, 0.06
      assert_operator toss, :>, SAMPLE # It is only 1.1 times that on Ruby 3.1, whose pages are smaller.
    end
  end

  def test_objects_that_no_gc_has_seen_count_towards_the_peak
    peak = grown(<<~RUBY)
      grow(1_000_000)
      GC.count.then { |count| grow(100) while GC.count == count }
      then_grow(250_000)
      report row("app.rb:2").peak_bytes
    RUBY

    assert_in_epsilon 10_000_000, peak, 0.15
  end

  def test_the_start_of_a_growth_is_watched_whole
    assert_whole "then_grow(90_000)"
  end

  def test_a_growth_into_free_slots_or_empty_pages_is_watched_whole
    blocks = "3.times { 'x' * 100_000 }" # They bring a toss, which filling free slots does not.

    assert_whole "grow(1_000_000); $list = nil; 2.times { GC.start }; grow(150_000); #{blocks}; then_grow(90_000)"
  end

  def test_a_run_is_watched_whole_from_its_start
    assert_whole "grow(900_000); Mwrap.tag('job') { then_grow(1500) }", least: 1
    assert_whole "Mwrap.tag('job') { grow(500_000); then_grow(90_000) }"
  end

  def test_a_load_is_watched_whole
    assert_whole "File.write('part.rb', 'grow(300_000); then_grow(90_000)'); grow(500_000); require './part'"
  end

  def test_what_follows_a_large_block_is_watched_whole
    program = "def main = [grow(900_000), 'x' * 2_000_000, then_grow(3000)]; main"

    [nil, "sample:1g"].each { |option| assert_whole(program, option, least: 1) }
  end

  def test_a_long_call_into_c_is_watched_whole
    %w[enable disable].each.with_index(1) do |gc, seed|
      objects, toss = grown(<<~RUBY, seed)
        def split = $parts = TEXT.chars
        GC.#{gc}; TEXT = "x" * 1_000_000
        grow(500_000)
        split
        row("app.rb:5").then { report(_1.objects, toss(_1)) }
      RUBY

      assert_in_epsilon 1_000_000, objects, 0.1
      assert_operator toss, :<=, 2 * SAMPLE
    end
  end

  private

  def assert_whole(program, option = nil, least: 3_300_000)
    (1..2).each do |seed|
      bytes, toss = grown(<<~RUBY, seed, "objects:256k,#{option}")
        #{program}
        row("app.rb:2").then { report(_1.object_bytes, toss(_1)) }
      RUBY

      assert_operator bytes, :>=, least
      assert_operator toss, :<, SAMPLE / 2
    end
  end

  def grown(program, seed = 1, option = nil)
    observe(PROGRAM + program, env: { "MWRAP" => "seed:#{seed},#{option}" })
  end
end
