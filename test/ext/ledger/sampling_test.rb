# frozen_string_literal: true

require "test_helper"
require "support/capture"

class SamplingTest < MwrapTest
  include Capture

  INTERVAL = 512 * 1024
  SIZES = { 100 => 300_000, 10_000 => 3000, 400_000 => 50, 5_000_000 => 4 }.freeze
  MIXED = "def take(size) = Fiddle.malloc(size)\n" \
          "KEPT = #{SIZES}.flat_map { |size, count| Array.new(count) { take(size) } }\n".freeze

  def test_the_estimate_for_100_mb_of_mixed_sizes_is_within_its_expected_error
    estimates = (1..8).map do |seed|
      capture(MIXED, "--sample", "512k", env: { "MWRAP" => "seed:#{seed}" }).at("app.rb:1")
    end

    assert_within_error(100_000_000, estimates.map { |sites| sites.sum(&:live_bytes) }) { |size| size }
    assert_within_error(SIZES.values.sum, estimates.map { |sites| sites.sum(&:live_blocks) }) { 1 }
  end

  def test_a_sampled_snapshot_says_so_and_has_whole_stacks
    snapshot = capture(MIXED, "--sample", "0.5 MiB")

    assert_equal [INTERVAL.to_s, "app.rb:2 <main>"], [snapshot.facts["sample"], snapshot.largest.ruby.last]
    assert_empty capture(MIXED, "--sample", "512k", "--stack", "1").largest.ruby
    assert_match(/\Amwrap: .*estimates/, mwrap("--sample", "512k", RUBY, "-e0").err)
    assert_one_line(/estimates/, mwrap("--sample", "512k", RUBY, "-e0", env: { "MWRAP" => "dump_path:dump" }).err)
  end

  def test_the_totals_keep_their_meaning_and_frees_cancel_exactly
    allocated, freed, live = observe(<<~RUBY, env: { "MWRAP" => "sample:64k,seed:1" })
      def take = Fiddle.realloc(Fiddle.malloc(1000), 4000) # take
      def churn(count) = Array.new(count) { take }.each { |address| Fiddle.free(address) }
      churn(1000) # Ruby keeps the caches that the first calls make, and one may be a sample.
      caches = at(:take).live_bytes
      Mwrap.reset
      churn(100_000)
      report Mwrap.total_bytes_allocated, Mwrap.total_bytes_freed, at(:take).live_bytes - caches
    RUBY

    [allocated, freed].each { |total| assert_in_epsilon 500_000_000, total, 0.05 }
    assert_equal 0, live
  end

  def test_new_is_sampled_once_on_every_allocator
    program = fixture("operators.cpp")

    ALLOCATORS.each_value do |library|
      env = { "LD_PRELOAD" => [LIBRARY, *library].join(":"), "MWRAP" => "sample:1k,dump_fd:1" }

      assert_equal [13_000_013, 13], by_function(dump_rows(succeed(program, env: env).out))["every_form"]
    end
  end

  def test_the_c_contract_holds_while_sampling
    assert_predicate assert_unchanged(fixture("contract.c"), env: { "MWRAP" => "sample:4k" }).status, :success?
  end

  def test_only_quiet_blocks_count_as_quiet
    never, once = observe(<<~RUBY, env: { "MWRAP" => "sample:64k,seed:1" })
      def quiet_bytes = Mwrap.snapshot.sections.fetch("PART")[/quiet\\0(\\d+)/, 1].to_i
      own = quiet_bytes # A snapshot loads its code quietly.
      2000.times { |n| eval("def made_\#{n} = 'x' * 999; made_\#{n}") }
      before = quiet_bytes
      kept = Mwrap.quiet { Array.new(20_000) { "q" * 1000 } }
      report before - own, quiet_bytes - before
    RUBY

    assert_operator never, :<, 500_000
    assert_in_delta 20_000_000, once, 4_000_000
  end

  private

  # Each estimate within four standard errors of the truth, and so is their mean.
  def assert_within_error(truth, estimates)
    error = Math.sqrt(SIZES.sum { |size, count| count * (yield(size)**2) / (Math.exp(size.fdiv(INTERVAL)) - 1) })

    estimates.each { |estimate| assert_in_delta truth, estimate, 4 * error }
    assert_in_delta truth, estimates.sum.fdiv(estimates.size), 4 * error / Math.sqrt(estimates.size)
  end
end
