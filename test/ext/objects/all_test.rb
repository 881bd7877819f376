# frozen_string_literal: true

require "test_helper"

# With every object recorded, the figures are Ruby's own.
class AllObjectsTest < MwrapTest
  HELPERS = <<~RUBY.gsub("\n", "; ")
    require "objspace"
    def rows(**options) = (GC.start; Mwrap.snapshot.rows(**options).to_h { [_1.location, _1] })
    def counts(**options) = rows(**options).transform_values(&:objects)
    Point = Struct.new(:x)
  RUBY

  def test_counts_agree_with_object_space
    jit_flags.each do |flags|
      ours, rubys = recorded(<<~RUBY, flags: flags)
        class Wide; def initialize = (@a = @b = @c = @d = @e = @f = @g = 1); end
        KEPT = Array.new(30_000) { |n| [Point.new(n), (Wide.new if n.odd?), Object.new].first(2) }
        KEPT.slice!(0, 7000)
        2.times { GC.start }
        slot = ->(one) { ObjectSpace.dump(one)[/"slot_size":(\\d+)/, 1]&.to_i || 40 }
        by_class = rows(by: :class)
        report([Point, Wide].map { [by_class[_1.name].objects, by_class[_1.name].object_bytes] },
               [Point, Wide].map { |type| ObjectSpace.each_object(type).map(&slot).then { [_1.size, _1.sum] } })
      RUBY

      assert_equal rubys, ours, flags
      assert_in_delta 23_000, ours[0][0], 20
    end
  end

  def test_the_growth_of_the_whole_heap_is_found_internal_objects_included
    ours, rubys, classes = recorded(<<~'RUBY')
      def reading = (GC.start; [GC.stat(:heap_live_slots), Mwrap.snapshot])
      reading
      before = reading
      KEPT = Array.new(3000) { |n| Class.new { class_eval("def m#{n} = to_s") }.new.tap { _1.send("m#{n}") } }
      after = reading
      change = after.last - before.last
      report(change.objects, after.first - before.first, change.rows(by: :class).first(12).map(&:location))
    RUBY

    assert_in_epsilon rubys, ours, 0.01
    assert_empty ["(callcache)", "(iseq)", "(ment)", "Class", "(a subclass of Object)"] - classes
  end

  def test_objects_have_a_line_a_whole_stack_a_tag_and_an_age
    line, by_line, stack, by_tag, old = recorded(<<~RUBY)
      def make(count) = Array.new(count) { Point.new(0) } # made
      def outer(count) = make(count)
      OLD = Mwrap.tag("old") { outer(5000) }
      50.times { GC.start }
      YOUNG = Mwrap.tag("young") { outer(2000) }
      Ractor.current[:only_the_main_one] = true
      Mwrap.quiet { HIDDEN = outer(900) }
      report(marked("made"), counts, rows(by: :stack).values.max_by(&:objects).stack, counts(by: :tag),
             counts(by: :class, min_age: 50)["Point"])
    RUBY

    assert_in_delta 7000, by_line[line], 100
    assert_match(/make.*outer/, stack.join(" "))
    { "old" => 5000, "young" => 2000 }.each { |tag, count| assert_in_delta count, by_tag[tag], 100 }
    assert_equal 5000, old
  end

  def test_objects_are_followed_through_compaction
    moved, kept, freed = recorded(<<~RUBY)
      KEPT = Array.new(200_000) { Point.new(_1) }.select { _1.x % 20 == 0 }
      address = ->(one) { ObjectSpace.dump(one)[/0x\\h+/] }
      before = KEPT.map(&address)
      2.times { GC.compact }
      GC.auto_compact = true
      kept = counts(by: :class)["Point"]
      moved = (KEPT.map(&address) - before).size
      KEPT.clear
      $reused = Array.new(200_000) { Object.new }
      report(moved, kept, counts(by: :class)["Point"].to_i)
    RUBY

    assert_operator moved, :>, 1000
    assert_in_delta 10_000, kept, 20
    assert_operator freed, :<, 20
  end

  def test_the_peak_has_objects_that_are_gone
    row = recorded(<<~RUBY)
      Thread.new do
        list = nil
        300_000.times { list = Point.new(list) } # spike
        list = nil
      end.join
      GC.start
      report(Mwrap.snapshot.rows.find { _1.location == marked("spike") }.to_h)
    RUBY

    assert_in_epsilon 300_000 * 40, row[:peak_bytes], 0.01
  end

  def test_the_calls_of_version_two_and_the_page_records_leave_the_line_alone
    %w[all 1m off].each do |objects|
      at_line, total, row = recorded(<<~RUBY, objects: objects)
        before = Mwrap.total_bytes_allocated
        400_000.times { $list = Point.new($list) } # list
        report(at("list")&.total.to_i, Mwrap.total_bytes_allocated - before, rows[marked("list")]&.to_h)
      RUBY

      assert_operator at_line, :<, 40_000, objects
      assert_operator total, :<, 3_000_000
      assert_in_delta objects == "off" ? 0 : 16_000_000, row[:object_bytes], 3_000_000
      assert_equal row[:memory_bytes], row.values_at(:live_bytes, :object_bytes, :mapped_bytes).sum
    end
  end

  def test_a_fork_has_its_parents_objects_and_its_own
    counts = recorded(<<~RUBY)
      KEPT = Array.new(3000) { Point.new(0) }
      Process.wait(fork { KEPT.fill(2000, 3000) { Point.new(1) }; report(counts(by: :class)["Point"]) })
    RUBY

    assert_in_delta 5000, counts, 10
  end

  private

  def recorded(source, objects: "all", flags: [])
    observe(HELPERS + source, env: { "MWRAP" => "objects:#{objects}" }, flags: flags)
  end
end
