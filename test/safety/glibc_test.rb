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
    assert_equal "0\n", succeed(fixture("loader_lock.c"), env: { "LD_PRELOAD" => library_for_old_glibc }).out
  end

  def test_an_address_that_is_first_seen_during_a_fork_gets_its_name_afterwards
    library_for_old_glibc
    write("app.rb", <<~RUBY)
      require "fiddle"
      library = Fiddle.dlopen(#{fixture_library("allocates_during_fork.c").dump})
      call = ->(name) { Fiddle::Function.new(library[name], [], Fiddle::TYPE_VOID, need_gvl: true).call }
      require "mwrap/auto"
      call["start"]
      Process.wait(fork { Fiddle.dlopen("libresolv.so.2") && exit!(0) })
      call["finish"]
      p $?.success?, Mwrap.each.find { |name, *| name.include?("(allocate+") }&.at(1)
    RUBY

    assert_equal "true\n10000000\n", succeed(RUBY, "-Ilib", "app.rb", env: { "MWRAP" => "listen:0" }).out
  end

  private

  # A copy of the library, in a copy of lib, that cannot find _dl_find_object.
  def library_for_old_glibc
    FileUtils.cp_r("#{ROOT}/lib", folder)
    without = File.binread(LIBRARY).gsub("_dl_find_object\0", "_no_find_object\0")
    "#{folder}/lib/mwrap/mwrap.so".tap { |path| File.binwrite(path, without) }
  end
end
