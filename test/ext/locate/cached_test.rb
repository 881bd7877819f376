# frozen_string_literal: true

require "test_helper"
require "support/capture"

# Stacks that are found again by their fingerprint.
class CachedStacksTest < MwrapTest
  include Capture

  # With no GC, the later turns find each path in the cache. Many paths have the same frames in another order.
  def test_stacks_that_are_seen_again_keep_their_own_order_and_tag
    sites = capture(<<~RUBY, "--stack", "all", flags: ["-rmwrap"]).at("app.rb:1")
      def go(path, size) = path == 1 ? Fiddle.malloc(size) : path.even? ? even(path / 2, size) : odd(path / 2, size)
      def even(path, size) = go(path, size)
      def odd(path, size) = go(path, size)
      GC.disable
      3.times { { "a" => 1, "b" => 2 }.each { |tag, n| Mwrap.tag(tag) { 64.upto(127) { go(_1, _1 * n * 1000) } } } }
    RUBY
    found = sites.select { |site| site.live_bytes > 100_000 }.to_h do |site|
      path = site.ruby.grep(/even|odd/).inject(1) { |bits, frame| (2 * bits) + (frame.include?("odd") ? 1 : 0) }
      [[path, site.tag], site.live_bytes / 3000]
    end

    assert_equal (64..127).flat_map { |path| [[[path, "a"], path], [[path, "b"], 2 * path]] }.to_h, found
  end

  def test_blocks_of_one_def_that_serves_several_classes
    sites = capture(<<~RUBY, "--stack", "all").at("app.rb:1")
      body = proc { def job(size) = proc { Fiddle.malloc(size) } }
      jobs = { Alpha: 10_000, Beta: 30_000 }.map { |name, size| Object.const_set(name, Class.new(&body)).new.job(size) }
      100.times { jobs.each(&:call) }
    RUBY
    megabytes = sites.to_h { |site| [site.ruby[1], site.live_bytes / 1_000_000] }.select { |_, size| size.positive? }

    assert_equal({ "app.rb:1 block in Alpha#job" => 1, "app.rb:1 block in Beta#job" => 3 }, megabytes)
  end

  # Each bind_call makes a method entry, and the growing heap brings incremental marking.
  def test_methods_whose_entries_are_swept_and_reused
    extension "takers"
    random = Random.new(1)
    calls = Array.new(200_000) { %w[Takers#take_odd Takers#take_even].sample(random: random) }.tally
    [[], %w[--objects off]].each do |options|
      sites = capture(<<~RUBY, "--stack", "all", *options).at("app.rb:4").select { |site| site.total > 1e9 }
        require "./takers"
        methods, random, kept = %i[take_odd take_even].map { Takers.instance_method(_1) }, Random.new(1), []
        200_000.times do
          methods.sample(random: random).bind_call(self)
          kept << Array.new(10) { "a" * 100 }.last << []
        end
      RUBY

      # The division leaves out the few blocks of an interrupt that runs before the method's frame is popped.
      assert_equal calls, sites.to_h { |site| [site.ruby.first, site.total / 20_000] }, options.inspect
    end
  end

  def test_a_line_is_not_left_behind_by_a_throw_out_of_a_released_call
    extension "takers"
    snapshot = capture(<<~RUBY, "--stack", "all")
      require "./takers"
      include Takers
      GC.disable
      100.times do
        catch(:out) { yield_from_released_call { throw :out, take_odd } }
        take_odd
        take_during_io
      end
    RUBY

    assert_equal([0, 100], %w[app.rb:5 app.rb:7].map { |line| snapshot.at(line).sum(&:live_bytes) / 50_000 })
  end
end
