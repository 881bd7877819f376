# frozen_string_literal: true

require "test_helper"
require "support/heap_dumps"

class HeapRetainedTest < MwrapTest
  include HeapDumps

  def test_retained_sizes_equal_brute_force_on_random_graphs
    random = Random.new(7)
    graphs = Array.new(60) { |number| random_graph(random, (number + 1) * 4096) }
    lines = graphs.flat_map do |roots, nodes|
      [root_line("vm", roots), *nodes.map { |id, (bytes, edges)| object_line(id, edges, memsize: bytes) }]
    end
    write_dump("heap.json", *lines.shuffle(random: random))
    expected = graphs.map { |graph| brute_force(*graph) }.inject(:merge)

    assert_equal(expected, heap("top", "--all", "-n0", "heap.json")["rows"].to_h do
      _1.values_at("address", "retained_bytes")
    end)
  end

  def test_a_list_a_million_deep_whose_items_are_also_in_a_table
    File.open("#{folder}/heap.json", "w") do |file|
      file.puts(root_line("vm", [0x100, 0x20]), class_line(0x10, "Link"))
      1_000_000.times do |n|
        file << format(%({"address":"0x%x","type":"OBJECT","class":"0x10","references":["0x%x","0x%x"],"memsize":40}\n),
                       0x100 + (n * 40), 0x100 + ([n + 1, 999_999].min * 40), n > 900_000 ? 0x108 + (n * 40) : 0x100)
      end
      items = (900_001...1_000_000).map { |n| 0x108 + (n * 40) }
      file.puts(object_line(0x20, items, memsize: 8), items.map { |item| object_line(item, memsize: 1) })
    end
    first = heap("top", "heap.json")["rows"].first

    assert_equal ["0x100", "Link", 40_000_000], first.values_at("address", "class", "retained_bytes")
    assert_equal ["root vm (the VM)", "Link ×19", "(999,961 more steps)", "Link ×20"],
                 heap("why", "heap.json", address(0x100 + (999_999 * 40)))["rows"].first["path"]
  end

  def test_the_first_rows_are_distinct_causes
    run_dumping(<<~RUBY)
      Link = Struct.new(:rest, :text)
      class Wrapper; def initialize(inner) = @inner = inner; end
      module Shop; BACKLOG = Wrapper.new(Wrapper.new([Array.new(3000) { "b" * 3000 }])); end
      def fill
        $pair = Wrapper.new([(1..2000).to_h { [_1, "h" * 3000] }, Array.new(10) { "s" * 400_000 }])
        $list = (1..1000).inject(nil) { |rest, _| Link.new(rest, "l" * 2000) }
      end
      Thread.new { fill; nil }.join
      dump("heap.json")
    RUBY
    rows = heap("top", "heap.json")["rows"]

    assert_equal([["Array", 9], ["Hash", 6], ["Array", 4], ["Link", 2]],
                 rows.first(4).map { |row| [row["class"], row["retained_bytes"] / 1_000_000] })
    assert_equal ["module Shop", "Wrapper ×2", "Array ×2"], rows.first["path"].last(3)
    assert_operator rows[4]["retained_bytes"], :<, 1_500_000
  end

  def test_a_root_with_many_small_parts_is_added_up
    blocks = Array.new(100) { |n| 0x1000 + (n * 0x40) }
    write_dump("heap.json", root_line("end_proc", blocks), root_line("vm", [0x100]),
               object_line(0x100, memsize: 200_000), *blocks.map { object_line(_1, memsize: 10_000) })

    assert_equal({ "root end_proc (at_exit blocks)" => 1_000_000 }, heap("top", "heap.json")["small_parts"])
    assert_includes succeed(*LAUNCHER, *%w[heap top heap.json]).out, "add up to 1.0 MB under root end_proc"
  end

  def test_why_puts_the_most_bytes_first_and_does_not_call_other_threads_stale
    write("app.rb", <<~RUBY)
      Page = Class.new(String)
      SMALL = Array.new(500) { Page.new("s") }
      made = Queue.new
      5.times { Thread.new { Page.new("p" * 1_000_000).concat("p").then { |page| (made << 1) && sleep && page } } }
      5.times { made.pop }
      Mwrap::Heap.dump("heap.json")
    RUBY
    succeed(*LAUNCHER, RUBY, "-rmwrap", "app.rb")
    text = succeed(*LAUNCHER, *%w[heap why heap.json Page]).out

    assert_match(/from a root\n +5 .* MB .*other threads.*See whether threads pile up/m, text)
    refute_includes text, "stale"
  end

  def test_why_groups_like_paths_and_tells_stacks_from_the_vm
    items = [0x200, 0x240, 0x280, 0x2c0, 0x300]
    write_dump("heap.json", root_line("machine_context", [0x200, 0x2c0]), root_line("vm", [0x100]),
               class_line(0x10, "Item"), class_line(0x40, "Box"), object_line(0x100, items.first(3), class: "0x40"),
               *items.map { |item| object_line(item, class: "0x10", memsize: 10) })
    result = heap("why", "heap.json", "Item")

    assert_equal([[3, ["root vm (the VM)", "Box", "Item"]],
                  [1, ["root machine_context (a machine stack)", "Item"]], [1, []]],
                 result["rows"].map { |row| row.values_at("count", "path") })
    assert_equal([["Box", 3], ["root machine_context (a machine stack)", 2]],
                 result["referrers"].map { |row| row.values_at("referrer", "references") })
    assert_equal(%w[0x200 0x2c0], heap("why", "heap.json", "--stacks")["rows"].map { _1["address"] })
    assert_one_line(/no instance of item\. It has Item\./, mwrap("heap", "why", "heap.json", "item").err)
    assert_one_line(/no object at 0x999/, mwrap("heap", "why", "heap.json", "0x999").err)
  end

  def test_a_path_starts_at_a_jit_only_if_nothing_else_reaches_the_object
    write_dump("heap.json", root_line("YJIT", [0x200, 0x240]), root_line("vm", [0x100]), class_line(0x10, "Item"),
               class_line(0x40, "Box"), object_line(0x100, [0x200], class: "0x40"),
               *[0x200, 0x240].map { |item| object_line(item, class: "0x10") })

    assert_equal([["root vm (the VM)", "Box", "Item"], ["root YJIT", "Item"]],
                 %w[0x200 0x240].map { heap("why", "heap.json", _1).dig("rows", 0, "path") })
  end

  def test_a_path_goes_through_a_fiber_only_if_there_is_no_other_way
    write_dump("heap.json", root_line("vm", [0x80, 0x100]), class_line(0x10, "Item"), class_line(0x40, "Box"),
               class_line(0x50, "Fiber"),
               object_line(0x80, [0x200, 0x240], type: "DATA", struct: "fiber", class: "0x50"),
               object_line(0x100, [0x140], class: "0x40"), object_line(0x140, [0x200], class: "0x40"),
               *[0x200, 0x240].map { |item| object_line(item, class: "0x10") })

    assert_equal([["Box ×2", "Item"], %w[Fiber Item]],
                 %w[0x200 0x240].map { heap("why", "heap.json", _1).dig("rows", 0, "path").drop(1) })
  end

  def test_a_path_starts_at_a_name_that_the_dump_gives
    write_dump("heap.json", root_line("vm", [0x100]), class_line(0x10, "Box"),
               object_line(0x100, [0x200], class: "0x10"), object_line(0x200, class: "0x10"),
               %({"type":"NAME", "object":"0x100", "name":"$cache"}))

    assert_equal ["$cache (Box)", "Box"], heap("why", "heap.json", "0x200")["rows"].first["path"]
    assert_equal ["class Box"], heap("why", "heap.json", "0x10")["rows"].first["path"]
  end

  private

  # Addresses are eight apart, which is closer than Ruby's, and some edges dangle.
  def random_graph(random, base)
    ids = Array.new(random.rand(2..60)) { |n| base + (n * 8) }
    fan = random.rand(1..4)
    nodes = ids.to_h do |id|
      [id, [random.rand(1..1000), [*(id + 8 if random.rand < 0.7), *ids.sample(random.rand(fan), random: random)]]]
    end
    [ids.sample(2, random: random), nodes]
  end

  def reached(roots, nodes, without = nil)
    seen = roots - [without]
    seen.each { |id| seen.concat(nodes[id].last.uniq.select { nodes.key?(_1) } - seen - [without]) }
  end

  def brute_force(roots, nodes)
    all = reached(roots, nodes)
    all.to_h { |id| [address(id), (all - reached(roots, nodes, id)).sum { |gone| nodes[gone].first }] }
  end
end
