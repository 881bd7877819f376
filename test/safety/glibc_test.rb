# frozen_string_literal: true

require "support/late_start"

# What differs between versions of glibc. The tasks in test/platforms run these on an old one and a new one.
class GlibcTest < MwrapTest
  include LateHelper

  def test_large_blocks_that_are_older_than_tracking_are_the_allocators
    share, parts = late(<<~RUBY)
      older = Array.new(20) { "x" * 4_000_000 }
      Mwrap.start
      Mwrap.memory.then { report _1.explained_share, _1.parts }
    RUBY

    assert_operator share, :>, 0.9
    assert_operator parts[:unknown], :>, 80_000_000
  end

  # A new glibc on a new kernel puts a stack's guard inside the mapping, and neighbouring stacks become one area.
  def test_each_threads_stack_has_its_own_dead_part
    rows = JSON.parse(mwrap("leaks", "--format", "json", fixture("dead_frames.c")).out)["rows"]

    assert_equal([["lose_far_down", 4000]], rows.map { |row| [row["location"][/\A\w+/], row["lost_bytes"]] })
  end

  def test_a_child_does_not_inherit_the_loaders_lock_from_a_hook
    assert_equal "0\n", assert_unchanged(fixture("loader_lock.c")).out
  end
end
