# frozen_string_literal: true

require "test_helper"

class CountersTest < MwrapTest
  TAKE = <<~RUBY
    def take(size) = Fiddle.malloc(size) # take
    def figures(line) = %i[total allocations frees max_lifespan mean_lifespan].map { |name| line.send(name) }
    2.times { Fiddle.free(take(1)) }
    line = at(:take)
  RUBY

  def test_reset_zeroes_the_counters_and_leaves_the_live_figures
    %w[reset clear].each do |method|
      assert_equal [nil, [0, 0, 0, 0, Float::INFINITY], 1000, 1], observe(<<~RUBY)
        #{TAKE}
        bytes, blocks = line.live_bytes, line.live_blocks
        kept, gone = Array.new(2) { take(1000) }
        GC.start
        Fiddle.free(gone)
        report Mwrap.#{method}, figures(line), line.live_bytes - bytes, line.live_blocks - blocks
      RUBY
    end
  end

  def test_a_free_after_a_reset_counts
    assert_equal [0, 0, 1, 1, 1.0], observe(<<~RUBY)
      #{TAKE}
      GC.disable
      block = take(1000)
      GC.start
      Mwrap.reset
      Fiddle.free(block)
      report figures(line)
    RUBY
  end

  def test_totals_count_requested_bytes
    assert_equal [12_352, 12_345], observe(<<~RUBY)
      def round
        Mwrap.reset
        Fiddle.malloc(7)
        Fiddle.free(Fiddle.malloc(12_345))
        [Mwrap.total_bytes_allocated, Mwrap.total_bytes_freed]
      end
      GC.start
      GC.disable
      2.times { round }
      report round
    RUBY
  end

  def test_realloc_is_a_free_and_an_allocation
    assert_equal [[1000, 1, 1], 1], observe(<<~RUBY)
      #{TAKE}
      Mwrap.reset
      Fiddle.realloc(take(1000), 70_000) # grow
      report figures(line).first(3), blocks_of(70_000, at(:grow))
    RUBY
  end

  def test_generations_stay_right_if_an_extension_removes_every_hook_on_the_gc
    generations, counts = observe(<<~RUBY)
      def take(size) = Fiddle.malloc(size)
      take(10) && GC.start
      Fiddle::Function.new(Fiddle::Handle::DEFAULT["rb_remove_event_hook"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_INT, need_gvl: true).call(nil)
      counts = Array.new(4) { GC.start || (take(300_000) && take(1001) && GC.count) }
      report Mwrap["app.rb:1"].each.filter_map { |size, generation| generation if size == 1001 }.sort, counts
    RUBY

    assert_equal counts, generations
  end

  def test_live_blocks_come_with_their_size_and_generation
    blocks, generation, returned, size = observe(<<~RUBY)
      #{TAKE}
      GC.disable
      generation = GC.count
      take(65_535)
      GC.start
      take(5_000_000)
      report line.each.select { |size, _| size > 999 }.sort, generation, line.each {}.equal?(line),
             line.each.size == line.live_blocks
    RUBY

    assert_equal [[65_535, generation], [5_000_000, generation + 1]], blocks
    assert returned && size
  end

  def test_lookup_of_what_never_allocated
    assert_equal [[nil] * 7, TypeError, TypeError], observe(<<~RUBY)
      names = ["", "app.rb", "app.rb:", "app.rb:9999", "app.rb:\#{"9" * 30}", "[0x1]", "\\0[0x"]
      report names.map { |name| Mwrap[name] }, error_from { Mwrap[1] }, error_from { Mwrap::SourceLocation.new }
    RUBY
  end

  def test_stats_add_up
    before, after = observe("before = Mwrap.stats; 1000.times { Fiddle.malloc(10_000) }; report before, Mwrap.stats")

    assert_in_delta 10_000_000, after[:live_bytes] - before[:live_bytes], 1_000_000
    assert_equal 0, after[:dropped_blocks]
    assert_operator after[:bookkeeping_bytes], :<, 3_000_000 + (24 * after[:live_blocks])
  end
end
