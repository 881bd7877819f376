# frozen_string_literal: true

require "test_helper"

# Memory of a known size is taken in one way, and must show in that part and in no other.
class MemoryPartsTest < MwrapTest
  MIB = 1 << 20
  PRELUDE = <<~RUBY
    MIB = 1 << 20
    LIBRARY = Fiddle.dlopen(ENV.fetch("MAPPER"))
    def c(name, *sizes) = Fiddle::Function.new(LIBRARY[name.to_s], [Fiddle::TYPE_SIZE_T] * sizes.size, Fiddle::TYPE_SIZE_T)
    def take(name, *sizes) = c(name, *sizes).call(*sizes)

    def change
      before = Mwrap.memory
      yield
      Mwrap.memory.parts.to_h { |part, bytes| [part, bytes - before.parts[part]] }
    end
    Mwrap.memory
  RUBY

  def test_each_way_of_taking_memory_shows_in_its_own_part
    changes = measure(<<~RUBY)
      report [change { take :map_unseen, 32 * MIB }, change { take :map_half_written, 64 * MIB },
              change { take :map_shared, 32 * MIB }, change { take :map_code, 32 * MIB },
              change { take :write_static_data, 32 * MIB }, change { take :allocate, 32 * MIB },
              change { 8.times { take :start_thread, 4 * MIB } }]
    RUBY

    %i[unexplained mapped mapped jit files live stacks].zip(changes) { |part, change| assert_only part, 32, change }
  end

  def test_memory_that_mwrap_cannot_see_lowers_the_explained_share
    share, text = measure("take :map_unseen, 100 * MIB; report Mwrap.memory.explained_share, Mwrap.memory.to_s")

    assert_operator share, :<, 0.3
    assert_includes text, "direct system call"
    refute_match(/fragment/, text)
  end

  def test_blocks_count_once_and_only_where_resident_on_every_allocator
    ALLOCATORS.each do |name, library|
      allocator, large, sparse, notes = measure(<<~RUBY, env: { "LD_PRELOAD" => [LIBRARY, *library].join(":") })
        report Mwrap.memory.allocator, change { take :allocate, 40 * MIB },
               change { take :allocate_mostly_unwritten, 128 * MIB }, Mwrap.memory.notes.join
      RUBY

      assert_equal name.to_s, allocator
      assert_only :live, 40, large, name
      assert_only :live, 32, sparse, name
      assert_includes notes, "is not resident"
    end
  end

  def test_a_fork_counts_the_pages_that_it_shares_and_not_the_zero_page
    before, after, rss, pss = measure(<<~RUBY)
      take :allocate_mostly_unwritten, 128 * MIB
      before = Mwrap.memory.parts
      Process.wait(fork { Mwrap.memory.then { report before, _1.parts, _1.rss, _1.pss } })
    RUBY

    assert_in_delta before[:live], after[:live], 3 * MIB
    assert_operator after[:unexplained], :<, MIB
    assert_operator pss, :<, rss * 0.75
  end

  def test_mappings_are_followed_by_site
    mapped, grown, cut, gone = measure(<<~RUBY)
      def row = Mwrap.memory.mappings.find { _1.location == marked("MAP") }&.then { [_1.resident_bytes, _1.mapped_bytes] }
      start = c(:map_half_written, 0).call(8 * MIB) # MAP
      take :map_half_written, 2 * MIB
      rows = [row]
      start = take(:grow, start, 8 * MIB, 16 * MIB)
      rows << row
      take :unmap, start + MIB, 2 * MIB
      rows << row
      take :unmap, start, 16 * MIB
      report(*rows, row)
    RUBY

    assert_equal [[4 * MIB, 8 * MIB], [16 * MIB] * 2, [14 * MIB] * 2], [mapped, grown, cut]
    assert_nil gone
  end

  def test_a_cached_file_and_a_reservation_take_nothing_until_they_are_used
    write("data", "x" * 16 * MIB)
    untouched, read, file = measure(<<~RUBY)
      start = nil
      untouched = change { File.open("data") { start = take(:map_file, 16 * MIB, _1.fileno) }; take :reserve, 1 << 40 }
      read = change { pointer = Fiddle::Pointer.new(start); 0.step(16 * MIB - 1, 4096) { pointer[_1] } }
      report untouched, read, Mwrap.memory.files.first.to_a
    RUBY

    assert_only :files, 0, untouched
    assert_only :files, 16, read
    assert_equal ["#{folder}/data", 16 * MIB], file
  end

  def test_a_snapshots_quick_count_agrees_and_gives_way_when_it_cannot
    write("data", "x" * 16 * MIB)
    quick, with_zero_pages = measure(<<~RUBY)
      def compare = [Mwrap.memory, Mwrap.snapshot.memory].then { |a, b| [b.pss, a.parts.to_h { [_1, b.parts[_1] - _2] }] }
      File.open("data") { take(:map_file, 16 * MIB, _1.fileno) }
      %i[map_unseen map_half_written map_shared allocate].each { take _1, 32 * MIB }
      take :reserve, 1 << 40
      quick = compare
      take :allocate_mostly_unwritten, 128 * MIB
      report quick, compare
    RUBY

    assert_nil quick.first if Etc.nprocessors <= 8 # With more, the kernel's own total may be too rough.
    assert_operator with_zero_pages.first, :>, 0
    [quick, with_zero_pages].each { |_, difference| assert_only :live, 0, difference }
  end

  def test_quiet_blocks_are_live_and_not_freed
    change = measure("report change { f = c(:allocate, 0); Mwrap.quiet { 320.times { f.call(65_536) } } }")

    assert_only :live, 20, change
  end

  def test_slots_are_used_and_then_empty
    full, emptied, slot, estimate = measure(<<~RUBY)
      require "objspace"
      kept = Array.new(600_000) { Object.new }
      full = Mwrap.memory.parts
      kept.each_index { kept[_1] = nil if _1 % 100 != 0 }
      report full, Mwrap.memory.parts, ObjectSpace.memsize_of(kept.first), Mwrap.snapshot.memory.parts
    RUBY

    assert_in_delta 594_000 * slot, full[:heap_used] - emptied[:heap_used], MIB
    assert_operator emptied[:heap_empty], :>, 590_000 * slot
    assert_in_delta emptied[:heap_empty], estimate[:heap_empty], 3 * MIB
  end

  def test_threads_fibers_and_jits_are_explained_and_the_total_is_the_kernels
    jit_flags.each do |flags|
      share, rss, kernel, parts = measure(<<~RUBY, flags: flags)
        ready = Queue.new
        20.times { Thread.new { ready << Array.new(100) { "x" * 5000 }; sleep } }
        kept = Array.new(20) { ready.pop } + Array.new(200) { Fiber.new { Fiber.yield }.tap(&:resume) }
        memory = Mwrap.memory
        report memory.explained_share, memory.rss, File.read("/proc/self/smaps_rollup")[/^Rss: +(\\d+)/, 1].to_i * 1024, memory.parts
      RUBY

      assert_operator share, :>, 0.98
      assert_in_delta kernel, rss, 2 * MIB
      assert_operator parts[:stacks], :>, 220 * 8192
      assert_equal flags.any?, parts[:jit] > 8192, parts.inspect
    end
  end

  def test_it_survives_threads_that_map_and_unmap
    shares = measure(<<~RUBY)
      3.times { Thread.new { loop { take :unmap, take(:map_half_written, MIB), MIB; Fiddle.free(take(:allocate, MIB)); Thread.new {}.join } } }
      report Array.new(12) { Mwrap.memory.explained_share }
    RUBY

    assert_operator shares.sort[6], :>, 0.95
  end

  private

  def measure(source, env: {}, **options)
    observe(PRELUDE + source, env: env.merge("MAPPER" => fixture_library("mapper.c")), **options)
  end

  def assert_only(expected, mebibytes, change, message = nil)
    change.each do |part, bytes|
      assert_in_delta part == expected ? mebibytes * MIB : 0, bytes, 3 * MIB, "#{message} #{part} of #{change}"
    end
  end
end
