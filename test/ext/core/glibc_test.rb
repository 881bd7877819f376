# frozen_string_literal: true

require "support/cores"

# Cores of programs that ran without mwrap.
class GlibcCoreTest < CoreTest
  def test_used_and_free_agree_with_mallinfo2_from_the_kernel_and_from_gcore
    [-> { kernel_core(program, "threads") }, -> { gcore(program, "threads", "wait") }].each do |take|
      core = take.call
      heap = heap_of(core)

      assert_agrees_with_glibc heap
      assert_equal 7, heap["arenas"].size
      assert(heap["arenas"].all? { |arena| arena["cached_bytes"].positive? && arena["free_bytes"] > 1_000_000 })
      assert_operator glibc.mapped_blocks, :>, 0
      assert_empty json("leaks", core)["rows"]
    end
  end

  def test_an_arena_of_several_heaps_has_no_lost_fence
    core = kernel_core(program, "heaps")

    assert_agrees_with_glibc heap_of(core)
    assert_operator glibc.used, :>, 2 * (64 << 20)
    assert_empty json("leaks", core)["rows"]
  end

  def test_a_heap_with_the_programs_own_sbrk_in_it
    core = kernel_core(program, "sbrk")

    assert_agrees_with_glibc heap_of(core), slack: 100_000
    assert_empty json("leaks", core)["rows"]
  end

  def test_a_main_arena_that_could_not_use_brk
    core = kernel_core(program, "no_brk")

    assert_agrees_with_glibc heap_of(core)
    assert_empty json("leaks", core)["rows"]
  end

  def test_a_static_program_and_one_with_no_address_randomisation
    [[fixture("core_subject.c", "-static", "-s")], ["setarch", "-R", program]].each do |command|
      core = kernel_core(*command, "threads")

      assert_agrees_with_glibc heap_of(core)
      assert_empty json("leaks", core)["rows"]
    end
  end

  def test_a_table_with_the_size_of_a_cache_is_no_cache
    main = heap_of(kernel_core(program, "table"))["arenas"].first

    assert_equal 0, main["cached_bytes"]
    assert_operator main["used_blocks"], :>=, 2
  end

  def test_lost_blocks_are_listed_by_size_and_by_their_first_word
    leaks = json("leaks", kernel_core(program, "lose"), "--peek", status: 1)
    rows = leaks["rows"].to_h { |row| [row.values_at("block_size", "points_to"), row] }
    name = File.basename(program)
    expected = [[200, nil], [72, "some_table (#{name})"], [88, "some_function (#{name})"], [24, "another block"]]

    assert_equal [*expected, [40, nil], [(1 << 20) + Etc.sysconf(Etc::SC_PAGESIZE) - 16, nil]].to_set, rows.keys.to_set
    expected.each { |kind| assert_includes 998..1000, rows[kind]["direct_blocks"] }
    assert_includes 998..1000, rows[[40, nil]]["indirect_blocks"]
    assert_match(/\Aa lost secret\0/, [rows[[200, nil]]["peeks"].first["hex"]].pack("H*"))
    assert leaks["proven"]
  end

  def test_rings_in_random_order
    rows = json("leaks", kernel_core(program, "rings"), status: 1)["rows"]

    assert_equal([[72, 1, 4999], [136, 0, 500]], rows.map do
      _1.values_at("block_size", "direct_blocks", "indirect_blocks")
    end)
  end

  def test_the_text_has_contents_only_if_they_are_asked_for
    core = kernel_core(program, "lose")
    text = mwrap("leaks", core).out

    assert_match(/\ANo pointer reaches \d+\.\d MB in [\d,]+ blocks/, text)
    assert_match(/ 72 bytes -> some_table \(/, text)
    refute_match(/secret/, text)
    assert_match(/a lost secret/, mwrap("leaks", "--peek", core).out)
    assert_match(/^ *used +blocks +cached +free +at top +glibc's heap\n.* main arena\n.* 10 +mapped chunks\n.* all$/,
                 mwrap("memory", core).out)
  end

  def test_a_cxx_type_is_named_in_a_stripped_program
    [%w[-pie], %w[-no-pie]].each do |flags|
      stripped = compile("core_types", "g++", "-s", *flags, "#{ROOT}/test/fixtures/core_types.cpp")

      assert_includes 498..500, lost_blocks(json("leaks", kernel_core(stripped), status: 1))
        .fetch("88 bytes -> C++ type shop::Basket<long>")
    end
  end

  def test_an_overwritten_header_costs_two_blocks_and_gets_a_note
    core = kernel_core(program, "overflow")
    heap = heap_of(core)

    assert_includes 1998..2000, heap["arenas"].first["used_blocks"]
    assert_match(/\A10\.0 kB of the heap could not be walked/, heap["notes"].last)
    assert_empty json("leaks", core)["rows"]
  end

  def test_a_write_after_free_spoils_one_list_and_gets_a_note
    leaks = json("leaks", kernel_core(program, "after_free"), status: 1)

    assert_equal [200], leaks["rows"].map { _1["block_size"] }.uniq
    assert_match(/A list of freed blocks is damaged/, leaks["notes"].join)
  end

  def test_guard_pages_in_blocks_and_heaps_of_huge_pages
    huge = { "GLIBC_TUNABLES" => "glibc.malloc.hugetlb=2" }
    [["guards", {}], ["threads", huge], ["mapped_below", huge]].each do |shape, env|
      core = kernel_core(program, shape, env: env)

      assert_agrees_with_glibc heap_of(core), slack: 3000
      assert_empty json("leaks", core)["rows"]
    end
  end

  def test_a_block_that_a_thread_knows_by_its_header_is_not_lost
    assert_empty json("leaks", kernel_core(program, "header"))["rows"]
  end

  def test_part_of_a_block_that_was_not_dumped_is_missing
    [kernel_core(program, "dont_dump"), gcore(*LAUNCHER, program, "dont_dump", "wait")].each do |core|
      assert_match(/or MADV_DONTDUMP, left \d+\.\d kB/, json("leaks", core, status: 2)["notes"].join)
    end
  end

  def test_another_allocator_is_named_and_refused
    ALLOCATORS.compact.each do |name, library|
      core = kernel_core(program, "lose", env: { "LD_PRELOAD" => library })

      %w[memory leaks].each do |command|
        assert_refused(/did not run under mwrap, and its allocator is #{name}\./, command, core)
      end
    end
  end

  def test_what_needs_lines_says_which_commands_do_not
    core = kernel_core(program, "lose")

    %w[report spikes diagnose].each do
      assert_refused(/did not run under mwrap.*`mwrap memory` and `mwrap leaks`/, _1, core)
    end
    assert_refused(/--by needs a ledger/, "leaks", core, "--by", "gem")
    assert_refused(/cannot change a core/, "leaks", "--stack", "all", core)
  end
end
