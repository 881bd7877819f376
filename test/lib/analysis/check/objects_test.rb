# frozen_string_literal: true

require "test_helper"

# Objects that have no block. They are kept in linked lists, so no growing table gives their lines away.
class CheckObjectsTest < MwrapTest
  PRELUDE = <<~RUBY
    require "objspace"
    class Link; def initialize(older) = @older = older; end
    SLOTS, $calls = Array.new(10_000), 0
    def check(**options, &block) = Mwrap.check(iterations: 6400, **options) { ($calls += 1) && block.call }.to_h
    def both
      $one = Link.new($one) # one
      $other = Link.new($other) if $calls % 4 == 0 # other
    end
  RUBY

  def test_each_line_that_leaks_a_class_has_its_own_share_and_holder
    result, one, other = observe("#{PRELUDE}report check { both }, marked('one'), marked('other')")

    assert_equal([[one, "$one", { "Link" => 1 }, 40], [other, "$other", { "Link" => 0.25 }, 10]],
                 result[:leaks].map { [_1[:location], _1[:held_by].first, _1[:objects], _1[:bytes_per_iteration]] })
  end

  def test_allowing_one_line_does_not_hide_another_of_the_same_class
    result, other = observe("#{PRELUDE}report check(allow: marked('one')) { both }, marked('other')")

    assert_equal([other], result[:leaks].map { _1[:location] })
  end

  # The cache is full before the check, and gains traced objects in every round.
  def test_a_cache_of_the_class_is_no_second_leak
    results, one = observe(<<~RUBY)
      #{PRELUDE}SLOTS.map! { Link.new(nil) }
      def beside_cache(every) = check { ($one = Link.new($one)) && $calls % every == 0 && replace } # leak
      def replace = SLOTS[($at = $at.to_i + 1) % 10_000] = Link.new(nil)
      report [2, 8].map { beside_cache(_1) }, marked("leak")
    RUBY

    results.each do |result|
      assert_equal([[one, { "Link" => 1 }]], result[:leaks].map { _1.values_at(:location, :objects) })
    end
  end

  def test_a_buffer_of_the_class_that_is_flushed_is_no_second_leak
    results, one = observe(<<~RUBY)
      #{PRELUDE}def log(size) = ($batch ||= []).push(Link.new(nil)).size >= size && $batch.clear
      def beside_buffer(size) = check { ($one = Link.new($one)) && $calls.even? && log(size) } # leak
      report [170, 300, 450, 997].map { beside_buffer(_1) }, marked("leak")
    RUBY

    results.each { |result| assert_equal([one], result[:leaks].select { _1[:objects].any? }.map { _1[:location] }) }
  end

  def test_of_lines_that_make_equal_parts_of_a_leak_the_first_is_always_named
    results, first = observe(<<~RUBY)
      #{PRELUDE}def record
        id = Link.new($last) # first
        name = Link.new(id)
        mail = Link.new(name)
        $last = Link.new(mail)
      end
      report Array.new(4) { check { record } }, marked("first")
    RUBY

    assert_equal([[first]] * 4, results.map { |result| result[:leaks].map { _1[:location] } })
  end

  def test_the_bytes_are_those_of_every_slot_and_block
    result, bytes = observe(<<~RUBY)
      #{PRELUDE}TEXT = "f" * 500
      def entry = [$last, ["a" * 5, "b" * 5, "c" * 5], ["d" * 300, "e" * 2000, TEXT.clone]]
      def all_bytes = GC.start.then { ObjectSpace.memsize_of_all }
      before = all_bytes
      5000.times { $last = entry }
      bytes = (all_bytes - before) / 5000
      report check { $last = entry }, bytes
    RUBY

    assert_in_epsilon bytes, result[:leaks].sum { _1[:bytes_per_iteration] }, 0.01
  end

  def test_a_symbols_text_has_the_holder_of_the_symbol
    kept, names = observe(PRELUDE + <<~'RUBY')
      def symbols(kept = Array.new(9000)) = check { kept[$calls] = "key #{$calls}".ljust(100).to_sym }
      report symbols,
             check { Object.new.define_singleton_method("m#{$calls}") { 1 } }
    RUBY

    assert_equal([true], kept[:leaks].filter_map { _1[:held_by] }.map { _1.any?(/\Akept /) })
    assert_match(/\ARuby's table of symbols/, names[:leaks].filter_map { _1[:held_by] }.join)
  end

  def test_the_names_of_methods_are_part_of_the_leak_of_those_methods
    result = observe(PRELUDE + <<~'RUBY')
      def define(text) = Link.define_method("m#{$calls}") { text }
      report check { define("x" * 2000) }
    RUBY

    assert_equal([["a method or ancestor of Link"]], result[:leaks].map { _1[:held_by].first(1) })
  end

  def test_the_path_of_a_block_that_holds_a_leak_is_shortened
    text = observe(<<~RUBY)
      #{PRELUDE}$keep = eval("kept = nil; -> { kept = Link.new(kept) }", Object.new.instance_eval { binding }, File.expand_path("lib/keep.rb"))
      report Mwrap.check(iterations: 640) { $keep.call }.to_s
    RUBY

    assert_includes text, "held by $keep → kept (captured by the block at lib/keep.rb:1)"
  end
end
