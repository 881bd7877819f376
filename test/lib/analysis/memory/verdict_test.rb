# frozen_string_literal: true

require "test_helper"

class MemoryVerdictTest < MwrapTest
  # Each survivor pins the freed blocks around it.
  PINNED = <<~RUBY
    blocks = Array.new(60_000) { Fiddle.malloc(1000).tap { Fiddle::Pointer.new(_1)[0, 1000] = "x" * 1000 } }
    blocks.each_with_index { |block, at| Fiddle.free(block) if at % 8 >= ENV.fetch("SURVIVORS").to_i }
    Mwrap.memory.then { report _1.to_h, _1.to_s }
  RUBY
  SETTINGS = { glibc: "MALLOC_ARENA_MAX", jemalloc: "MALLOC_CONF", tcmalloc: "TCMALLOC_RELEASE_RATE",
               mimalloc: "MIMALLOC_PURGE_DELAY" }.freeze

  def test_fragmentation_is_named_with_the_settings_of_the_allocator_in_use
    ALLOCATORS.each do |name, library|
      memory, text = observe(PINNED, env: { "SURVIVORS" => "1", "LD_PRELOAD" => [LIBRARY, *library].join(":") })

      assert_equal :fragmentation, memory[:verdict], text
      assert_operator memory[:parts][:kept], :>, 35_000_000
      assert_operator memory[:explained_share], :>, 0.98
      assert_equal [SETTINGS[name]], text.scan(Regexp.union(SETTINGS.values)).uniq
    end
  end

  def test_live_blocks_are_not_fragmentation_even_when_sampled
    ["", "sample:64k"].each do |options|
      memory, text = observe(PINNED, env: { "SURVIVORS" => "8", "MWRAP" => options })

      assert_equal [nil, []], memory.values_at(:verdict, :advice), text
      assert_in_delta 63_000_000, memory[:parts][:live], 12_000_000
      assert_equal !options.empty?, memory[:estimated].include?(:live)
      assert_equal !options.empty?, text.match?(/~\S+ MB +\S+ +live malloc/)
      assert_equal !options.empty?, text.match?(/standard\s+error\s+of\s+[12]\.\d\s+MB/), text
      refute_match(/fragment/, text)
    end
  end

  def test_garbage_that_is_waiting_does_not_hide_it
    uncollected, collected = observe(<<~RUBY)
      GC.disable
      pins = Array.new(2000) { "b" * 20_000; "p" * 1100 }
      report Mwrap::Memory.now(gc: false).verdict, Mwrap.memory.verdict
    RUBY

    assert_equal [nil, :fragmentation], [uncollected, collected]
  end

  def test_a_program_that_does_nothing_has_no_verdict
    assert_nil observe("report Mwrap.memory.verdict")
  end

  def test_empty_slots_are_told_from_the_allocators_holes
    verdict, text = observe(<<~RUBY)
      head = nil
      1_000_000.times { head = [head] }
      node = head
      100.times { node[0] &&= node[0][0] } while (node = node[0])
      Mwrap.memory.then { report _1.verdict, _1.to_s }
    RUBY

    assert_equal :sparse_heap, verdict, text
    assert_includes text, "GC.compact"
  end
end
