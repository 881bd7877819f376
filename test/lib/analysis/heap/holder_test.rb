# frozen_string_literal: true

require "lib/report_helper"
require "support/heap_dumps"
require "mwrap/analysis/heap/holder"

# The way from a holder to an example, in made-up dumps of a list of 40 orders.
class HeapHolderTest < ReportTest
  include HeapDumps

  CLASSES = %w[List Order Note Item Price].each_with_index.to_h { |name, at| [name, 0x10 * (at + 1)] }.freeze
  ORDERS = (1..40).map { _1 * 0x1000 }.freeze
  # The class of each of an order's objects, by its offset, and the offsets that it refers to.
  PARTS = { 0 => ["Order", [0x100, 0x200]], 0x100 => ["Note", []], 0x200 => ["Item", [0x300]],
            0x300 => ["Price", []] }.freeze

  def test_the_way_is_that_of_most_bytes_whichever_member_had_a_sample
    ORDERS.values_at(0, 20, -1).each do |odd|
      assert_equal %w[List Order Item Price], way(ORDERS.to_h { _1 == odd ? [_1 + 0x100, 9000] : [_1 + 0x300, 4000] })
    end
  end

  def test_a_stray_sample_adds_no_step
    assert_equal %w[List Order], way(ORDERS.to_h { [_1, 4000] }.merge(ORDERS.first + 0x100 => 9000))
  end

  def test_the_way_goes_on_though_most_members_had_no_sample_below
    sampled = ORDERS.first(28) + ORDERS.drop(28).map { _1 + 0x200 }

    assert_equal %w[List Order Item], way(sampled.to_h { [_1, 4000] })
  end

  def test_like_members_of_a_collection_are_one_holder_unless_one_has_nearly_all
    shares = [["HASH", 24], ["ARRAY", 20], ["HASH", 32], ["OBJECT", 24]].map do |type, first|
      lists = ORDERS.each_slice(first).zip([0x810, 0x820]).map { |orders, at| instance("List", at, orders) }
      holder(ORDERS.to_h { [_1, 4000] }, object_line(0x800, [0x810, 0x820], type: type), *lists).own_share
    end

    assert_equal [1, 1, 0.8, 0.6], shares
  end

  private

  def way(samples) = holder(samples, instance("List", 0x800, ORDERS)).steps.drop(1)

  # `samples` has the bytes at each address.
  def holder(samples, *lists)
    made = samples.map { |object, bytes| JSON.generate(type: "MADE", object: address(object), site: 1, bytes: bytes) }
    write_dump("heap.json", root_line("vm", [0x800]), *CLASSES.map { |name, number| class_line(number, name) },
               *lists, *orders, *made)
    Mwrap::Heap::Dump.open("#{folder}/heap.json") { Mwrap::Heap::Holder.new(_1, [1]) }
  end

  def orders
    ORDERS.product(PARTS.to_a).map { |order, (at, (name, parts))| instance(name, order + at, parts.map { order + _1 }) }
  end

  def instance(name, number, references) = object_line(number, references, class: address(CLASSES.fetch(name)))
end
