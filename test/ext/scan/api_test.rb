# frozen_string_literal: true

require "test_helper"

class LeaksApiTest < MwrapTest
  def test_finds_nearly_all_dropped_blocks_and_none_that_are_kept
    jit_flags.each do |flags|
      rows, dropped = observe(<<~RUBY, flags: flags)
        50_000.times { Fiddle.malloc(1024) } # DROPPED
        $pointers = Array.new(1000) { Fiddle::Pointer.malloc(512) }
        $integers = Array.new(1000) { Fiddle.malloc(512) }
        $files = Array.new(50) { File.open(__FILE__).tap(&:gets) }
        $strings = Array.new(1000) { "s" * 5000 }
        Thread.new { local = "t" * 5000; sleep; local }
        (fiber = Fiber.new { local = Fiddle.malloc(99); Fiber.yield; local }).resume
        report Mwrap.leaks.map { |row| [row.location, row.lost_blocks, row.lost_bytes] }, marked("DROPPED")
      RUBY
      location, blocks, bytes = rows.first

      assert_equal [dropped, blocks * 1024], [location, bytes]
      assert_includes 49_950..50_000, blocks
      assert_empty rows.drop(1).select { |other, *| other.start_with?("app.rb") }, flags
    end
  end

  def test_a_free_slot_of_rubys_heap_is_no_root
    lost = observe(<<~RUBY)
      library = Fiddle.dlopen(nil)
      wrap = Fiddle::Function.new(library["rb_data_object_wrap"], [Fiddle::TYPE_VOIDP] * 4, Fiddle::TYPE_VOIDP, need_gvl: true)
      neighbours = Array.new(1000) do
        wrap.call(0, Fiddle.malloc(700), 0, 0) # NO_FREE_FUNCTION
        Object.new
      end
      report Mwrap.leaks.find { |row| row.location == marked("NO_FREE_FUNCTION") }.lost_blocks, neighbours.size
    RUBY

    assert_operator lost.first, :>=, 800 # A new object may leave the end of its slot as it was.
  end

  def test_a_string_holds_a_block_by_its_exact_address_alone
    lost = observe(<<~RUBY)
      $kept = [0, 5000].flat_map do |padding|
        Array.new(200) { [Fiddle.malloc(700)].pack("Jx\#{padding}") } + # EXACT
          Array.new(200) { [Fiddle.malloc(700) + 24].pack("Jx\#{padding}") } # INSIDE
      end
      rows = Mwrap.leaks.rows.to_h { |row| [row.location, row.lost_blocks] }
      report rows.fetch(marked("EXACT"), 0), rows.fetch(marked("INSIDE"), 0)
    RUBY

    assert_equal 0, lost.first
    assert_includes 360..400, lost.last
  end

  def test_an_untracked_block_holds_what_it_points_to
    assert_empty observe(<<~RUBY)
      $table = Mwrap.quiet { Fiddle::Pointer.malloc(8000) }
      1000.times { |slot| $table[slot * 8, 8] = [Fiddle.malloc(300)].pack("J") }
      report Mwrap.leaks.map(&:location).grep(/\\Aapp/)
    RUBY
  end

  def test_reads_other_threads_registers_and_disturbs_none
    lost, notes, received, disturbances = observe(<<~RUBY)
      #{threads}
      call("start_threads")
      scans = Array.new(10) { Mwrap.leaks(gc: false) }
      settled = scans.select { |scan| scan.notes.grep(/could not be stopped/).empty? }
      report settled.flat_map { |scan| scan.map(&:location).grep(/scanned_threads/) }, settled.size, call("send_a_byte"), call("count_disturbances")
    RUBY

    assert_equal [[], 1, 0], [lost, received, disturbances]
    assert_operator notes, :>, 0
  end

  def test_leaves_threads_in_long_transfers_alone_and_says_so
    notes, disturbances = observe(<<~RUBY)
      #{threads}
      call("start_transfers")
      report Mwrap.leaks.notes.tap { sleep 0.1 }, call("count_disturbances")
    RUBY

    assert_match(/of the threads could not be stopped/, notes.join)
    assert_equal 0, disturbances
  end

  def test_the_program_sees_no_child_and_keeps_no_descriptor
    assert_equal [[], Errno::ECHILD, true], observe(<<~RUBY)
      require "timeout"
      signals = []
      trap(:CHLD) { signals << :child }
      Thread.new { sleep }
      $kept = Array.new(200_000) { "k" * 700 }
      descriptors = Dir.children("/proc/self/fd").size
      Mwrap.leaks
      error_from { Timeout.timeout(0.002) { Mwrap.leaks(gc: false) } }
      left = Dir.glob("/proc/self/task/*/children").sum("") { File.read(_1) }
      report signals, error_from { Process.wait }, left.empty? && Dir.children("/proc/self/fd").size == descriptors
    RUBY
  end

  def test_peeks_stay_out_of_the_snapshot
    peeks, saved = observe(<<~RUBY)
      20.times { Fiddle::Pointer.malloc(8)[0, 8] = "PASS" + "WORD" }
      leaks = Mwrap.leaks(peek: true)
      leaks.snapshots.first.save("scan.mwrap")
      report leaks.find { |row| row.location == "app.rb:1" }.peeks.map(&:bytes), File.binread("scan.mwrap")
    RUBY

    assert_equal ["PASSWORD"] * 3, peeks
    refute_includes saved, "PASSWORD"
  end

  def test_refuses_when_the_answer_would_be_wrong
    script = "begin; Mwrap.leaks; rescue Mwrap::Error => e; report e.class.name, e.message; end"
    error, message = observe(script, env: { "MWRAP" => "sample:64k" })

    assert_equal "Mwrap::ScanError", error
    assert_match(/sampled.*Run without --sample/, message)
    assert_match(/NotTrackingError/, run_program(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-eMwrap.leaks").err)
  end

  private

  def threads
    "LIBRARY = Fiddle.dlopen(#{fixture_library("scanned_threads.c", "-O1").dump})\n" \
      "def call(name) = Fiddle::Function.new(LIBRARY[name], [], Fiddle::TYPE_INT).call"
  end
end
