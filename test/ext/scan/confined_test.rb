# frozen_string_literal: true

require "test_helper"

class ConfinedScanTest < MwrapTest
  def test_outlives_a_filter_that_kills_for_unusual_calls
    failure, notes, lost = observe(<<~RUBY)
      library = Fiddle.dlopen(#{fixture_library("forbidden_calls.c").dump})
      failure = Fiddle::Function.new(library["forbid_calls"], [], Fiddle::TYPE_INT).call
      Thread.new { sleep }
      1000.times { Fiddle.malloc(1024) } # DROPPED
      Mwrap.snapshot
      leaks = Mwrap.leaks
      report failure, leaks.notes, leaks.find { |row| row.location == marked("DROPPED") }.lost_blocks
    RUBY

    assert_equal 0, failure
    assert_match(/could not be stopped/, notes.join)
    assert_operator lost, :>, 900
  end

  def test_judges_alike_in_a_process_that_may_not_read_its_own_page_map
    rows, dropped = observe(<<~RUBY)
      Mwrap.leaks.to_a
      dropped = marked("DROPPED")
      1000.times { Fiddle.malloc(1024) } # DROPPED
      $kept = Array.new(1000) { Fiddle::Pointer.malloc(512) }
      Process::Sys.seteuid(65_534) if Process.euid.zero?
      set_dumpable = 4
      Fiddle::Function.new(Fiddle.dlopen(nil)["prctl"], [Fiddle::TYPE_LONG] * 2, Fiddle::TYPE_INT).call(set_dumpable, 0)
      leaks = Mwrap.leaks
      Process::Sys.seteuid(Process.uid)
      report leaks.map(&:location).grep(/\\Aapp/), dropped
    RUBY

    assert_equal [dropped], rows
  end

  def test_says_so_when_there_is_no_descriptor_to_list_the_threads
    assert_match(/could not be stopped/, observe(<<~RUBY).join)
      Thread.new { sleep }
      Mwrap.leaks.notes
      Process.setrlimit(:NOFILE, 64)
      files = []
      error_from { loop { files << File.open(__FILE__) } }
      files.pop.close
      leaks = Mwrap.leaks(gc: false)
      files.each(&:close)
      report leaks.notes
    RUBY
  end
end
