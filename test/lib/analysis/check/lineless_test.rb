# frozen_string_literal: true

require "test_helper"

# Kernel#clone and Marshal.load are written in Ruby, so Ruby traces their objects to no line of the program.
class CheckLinelessTest < MwrapTest
  PRELUDE = <<~RUBY
    class Ticket; attr_accessor :older; end
    TICKET, TEXT, KEPT, SLOTS, $calls = Ticket.new, Marshal.dump("x" * 2000), [], Array.new(10_000), 0
    def check(**options, &block) = Mwrap.check(iterations: 6400, **options, &block).to_h
    def chain = $last = TICKET.clone.tap { _1.older = $last }
  RUBY

  def test_they_have_a_holder_and_the_short_rounds_are_enough
    alone, mixed, line = observe(<<~RUBY)
      #{PRELUDE}
      alone = check { KEPT << { ticket: TICKET.clone } } # kept
      report alone, check { KEPT << Ticket.new << TICKET.clone }, marked("kept")
    RUBY

    assert_equal [["(Ticket objects)", "KEPT", %w[Ticket]], [line, "KEPT", %w[Hash]]], summaries(alone)
    assert_equal([1, 0], [alone, mixed].map { _1[:notes].grep(/gave no line/).size })
    assert_equal([6600, 6600], [alone, mixed].map { _1[:iterations] })
  end

  def test_their_blocks_count_once
    leaks = observe("#{PRELUDE}report check { KEPT << Marshal.load(TEXT) }[:leaks]")

    assert_in_delta 2050, leaks.sum { _1[:bytes_per_iteration] }, 50
  end

  def test_a_cache_of_their_class_is_not_blamed_for_them
    results = observe(<<~RUBY)
      #{PRELUDE}
      report check { chain && ($calls += 1) % 10 == 0 && SLOTS[$calls / 10 % 40] = Ticket.new },
             check { chain && SLOTS[($calls += 1) % 300] = Ticket.new }
    RUBY

    assert_equal([["(Ticket objects)"]] * 2, results.map { summaries(_1).map(&:first) })
  end

  def test_a_cache_of_them_is_neither_the_holder_nor_the_size_of_a_leak_nor_a_reason_for_long_rounds
    tickets, page, strings = observe(<<~RUBY)
      #{PRELUDE}
      def beside_cache(make) = check { (SLOTS[($calls += 1) % 2000] = make.call) && $calls % 4 == 0 && yield }
      2000.times { SLOTS[_1] = TICKET.clone }
      tickets = beside_cache(-> { TICKET.clone }) { chain }
      page = check(iterations: 1600) { ($page = Array.new(100) { TICKET.clone }) && chain }
      2000.times { SLOTS[_1] = Marshal.load(TEXT) }
      report tickets, page, beside_cache(-> { Marshal.load(TEXT) }) { KEPT << $calls.to_s }
    RUBY

    assert_equal([[["(Ticket objects)", nil, %w[Ticket]]]] * 2, [tickets, page].map { summaries(_1) })
    assert_in_delta 12, strings[:leaks].sum { _1[:bytes_per_iteration] }, 4
    assert_equal 6600, strings[:iterations]
  end

  private

  def summaries(result)
    result[:leaks].map { [_1[:location], _1[:held_by]&.first, _1[:objects].keys] }.sort_by(&:first)
  end
end
