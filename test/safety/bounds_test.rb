# frozen_string_literal: true

require "test_helper"

# `rake soak` runs the same with SCALE=soak, which makes the cases very large.
class BoundsTest < MwrapTest
  SOAK = ENV["SCALE"] == "soak"

  def test_evals_under_distinct_names_end_in_one_row_and_lose_no_bytes
    evals = SOAK ? 10_000_000 : 160_000
    full, last, allocated, rows, overflow, known_file = observe(<<~RUBY)
      Mwrap.reset
      full = nil
      #{evals}.times do |n|
        eval("Fiddle.free(Fiddle.malloc(100_000))", nil, "template-\#{n}.erb")
        full = Mwrap.stats[:bookkeeping_bytes] if n == 110_000
      end
      Fiddle.malloc(1001) # known
      Mwrap.quiet do
        overflow = Mwrap[Mwrap.each.find { |name, *| name.start_with?("(other locations") }.first]
        report full, Mwrap.stats[:bookkeeping_bytes], Mwrap.total_bytes_allocated, Mwrap.each.sum { |row| row[1] },
               overflow.total, blocks_of(1001, at(:known))
      end
    RUBY

    assert_operator last, :<, full + 3_000_000
    assert_in_delta allocated, rows, 100_000
    assert_operator allocated, :>, evals * 100_000
    assert_operator overflow, :>, (evals - 100_000) * 100_000
    assert_equal 1, known_file
  end

  def test_short_lived_threads_and_fibers_leave_nothing_behind
    count = SOAK ? 1_000_000 : 10_000
    growth, allocations = observe(<<~RUBY)
      def work = Fiddle.free(Fiddle.malloc(1001)) # work
      def round(count) = count.times { Thread.new { work }.join; Fiber.new { work; Mwrap.quiet { work } }.resume }
      round(3000)
      before = Mwrap.stats[:bookkeeping_bytes]
      Mwrap.reset
      round(#{count})
      report Mwrap.stats[:bookkeeping_bytes] - before, at(:work).allocations
    RUBY

    assert_operator growth, :<, 1_000_000
    assert_equal 2 * count, allocations
  end

  def test_long_and_invalid_paths
    assert_equal [1, 1, 1], observe(<<~'RUBY')
      paths = ["d/" * 2000, "\xff\xfe.rb", "x" * 100_000]
      paths.each { |path| eval("Fiddle.malloc(1001)", nil, path) }
      report paths.map { |path| blocks_of(1001, Mwrap["#{path}:1"]) }
    RUBY
  end

  def test_tables_shrink_after_a_spike
    peak, after = observe(<<~RUBY)
      blocks = Array.new(1_000_000) { Fiddle.malloc(40) }
      peak = Mwrap.stats
      blocks.each { |address| Fiddle.free(address) }
      report peak, Mwrap.stats
    RUBY

    assert_operator peak[:bookkeeping_bytes], :>, 10_000_000
    [peak, after].each { |stats| assert_operator stats[:bookkeeping_bytes], :<, 3_000_000 + (24 * stats[:live_blocks]) }
  end

  def test_with_no_memory_the_program_goes_on_and_the_output_says_what_was_dropped
    result = succeed(fixture("no_memory.c"), env: PRELOAD.merge("MWRAP" => "dump_path:dump"))
    rows = dump_rows(File.read("#{folder}/dump"))
    bytes, blocks = rows.fetch("(dropped: the ledger had no memory for these blocks)")

    assert_equal "1000000 blocks\n", result.out
    assert_one_line(/ran out of memory and dropped #{blocks} blocks \(#{bytes} bytes\)/, result.err)
    assert_equal 24_000_000, bytes + by_function(rows).fetch("starved", [0]).first
  end

  def test_ruby_is_tracked_under_ulimit_v
    assert_equal 1, observe("Fiddle.malloc(1001) # take\nreport blocks_of(1001, at(:take))", rlimit_as: 1 << 30)
  end
end
