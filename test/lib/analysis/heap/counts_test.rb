# frozen_string_literal: true

require "test_helper"
require "support/heap_dumps"

class HeapCountsTest < MwrapTest
  include HeapDumps

  THREE_DUMPS = <<~RUBY
    %w[Old Leaked Brief Late].each { |name| Object.const_set(name, Class.new) }
    def make(klass, count) = Array.new(count * 5) { klass.new }.select.with_index { |_, n| n % 5 == 0 }
    def apart(&work) = Thread.new { work.call; nil }.join
    apart { $old = make(Old, 1000) }
    dump("1.json")
    apart { $leaked = make(Leaked, 300); $brief = make(Brief, 500) }
    GC.compact if COMPACT
    dump("2.json")
    apart { $brief = nil; GC.start; $late = make(Late, 500) }
    dump("3.json")
  RUBY

  def test_the_histogram_agrees_with_a_plain_reading
    run_dumping("Order = Class.new; $orders = Array.new(1234) { Order.new }; dump('heap.json')")
    records = File.foreach("#{folder}/heap.json").map { JSON.parse(_1.scrub) }
    objects = records.reject { |record| %w[ROOT SHAPE].include?(record["type"]) }
    result = heap("histo", "heap.json")

    assert_equal([objects.size, objects.sum { _1["memsize"].to_i }], %w[count bytes].map do |key|
      result["rows"].sum do
        _1[key]
      end
    end)
    assert_equal 1234, row_for(result, "Order")["count"]
    assert_equal objects.count { _1["imemo_type"] == "iseq" }, row_for(result, "(iseq)")["count"]
    assert_one_line(/does not say which line.*heap trace/, mwrap("heap", "histo", "--by=line", "heap.json").err)
  end

  def test_lines_and_generations_where_a_path_has_quotes
    run_dumping(<<~RUBY, name: %(say "hi", "there".rb))
      ObjectSpace.trace_object_allocations_start
      $kept = Array.new(3) { GC.start; Array.new(700) { Object.new } }
      dump("heap.json")
    RUBY

    assert_equal [%(say "hi", "there".rb:2), 2100],
                 row_for(heap("histo", "--by=line", "--sort=count", "heap.json"), "Object").values_at("location",
                                                                                                      "count")
    assert_equal(3, heap("histo", "--by=generation", "heap.json")["rows"].count do
      _1["generation"] && _1["count"] >= 700
    end)
  end

  def test_two_dumps_give_the_change_and_three_what_stayed
    run_dumping("COMPACT = false\n#{THREE_DUMPS}")
    change = heap("diff", "2.json", "3.json")

    assert_equal([500, -500, nil], %w[Late Brief Old].map { |name| row_for(change, name)&.fetch("count") })
    assert_equal({ "Leaked" => 300 }, survivors)
  end

  def test_compaction_makes_no_old_object_look_new
    ["", "ObjectSpace.trace_object_allocations_start"].each do |tracing|
      run_dumping("COMPACT = true; #{tracing}\n#{THREE_DUMPS}")

      assert_equal({ "Leaked" => 300 }, survivors)
    end
  end

  def test_an_address_that_is_used_again_is_another_object
    classes = [class_line(0x10, "A"), class_line(0x20, "String")]
    string = ->(id, value) { object_line(id, type: "STRING", class: "0x20", value: value) }
    traced = ->(id, generation) { object_line(id, class: "0x10", generation: generation) }
    write_dump("1.json", *classes, traced[0x100, 1], string[0x400, "gone"])
    write_dump("2.json", *classes, traced[0x100, 3], traced[0x200, 3], traced[0x300, 2], traced[0x400, 3],
               string[0x500, "a"], string[0x600, "b"])
    write_dump("3.json", *classes, traced[0x100, 3], traced[0x200, 5], traced[0x900, 2], traced[0x400, 3],
               string[0x500, "c"], string[0x600, "d"])

    assert_equal([["A", 3, 0], ["String", 0, 1]],
                 heap("diff", "1.json", "2.json", "3.json")["rows"].map { _1.values_at("class", "count", "unsure") })
  end

  private

  def survivors
    rows = heap("diff", "1.json", "2.json", "3.json")["rows"].to_h { |row| row.values_at("class", "count") }
    rows.slice("Old", "Leaked", "Brief", "Late").reject { |_, count| count.zero? }
  end
end
