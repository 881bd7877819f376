# frozen_string_literal: true

require "support/late_start"

class LateThreadsTest < MwrapTest
  include LateHelper

  def test_older_threads_get_their_lines
    assert_equal [7001] * 40, late(<<~RUBY)
      go = Queue.new
      threads = Array.new(4) do
        Thread.new { go.pop && 10.times { Fiddle.malloc(7001) } } # MAKE
      end
      Thread.pass until go.num_waiting == 4
      Mwrap.start
      4.times { go << true }
      threads.each(&:join)
      report sizes(at("MAKE"))
    RUBY
  end

  # Ruby is done with the thread by then, and its pointers dangle.
  def test_destructors_of_older_threads_are_charged_to_their_own_code
    poison = { "MALLOC_PERTURB_" => "165", "GLIBC_TUNABLES" => "glibc.malloc.tcache_count=0" }
    count, places = late(<<~RUBY, env: poison)
      library = lazily(#{library.dump})
      add, run = function(library, "add_destructor"), function(library, "count_destructors_run", Fiddle::TYPE_INT)
      go = Queue.new
      threads = Array.new(4) { |n| Thread.new { add.call; go.pop; ("x" * 5000) && add.call if n.odd? } }
      threads << Thread.new { add.call; go.pop }
      Thread.pass until go.num_waiting == 5
      Mwrap.start
      5.times { go << true }
      threads.each(&:join).clear
      (GC.start; sleep 0.2) until run.call == 7
      report all_sizes.count(7200), locations.select { sizes(Mwrap[_1]).include?(7200) }
    RUBY

    assert_equal 7, count
    assert_match(/\A[^\n]*late_library[^\n]*\z/, places.join("\n"))
  end

  def test_starts_and_stops_beside_threads_that_allocate_load_libraries_and_end
    plugin = fixture_library("plugin.c", "-Wl,-z,now,-z,relro")

    assert_equal [[], [7001]], late(<<~RUBY, env: { "PLUGIN" => plugin })
      library = lazily(#{library.dump})
      function(library, "begin_churn").call
      spawner = Thread.new { loop { Thread.new { "x" * 5000 }.join } }
      40.times { Mwrap.start { Thread.pass } }
      Mwrap.start
      Fiddle.malloc(7001) # MAKE
      spawner.kill.join
      function(library, "end_churn").call
      report all_sizes.grep(7100), sizes(at("MAKE"))
    RUBY
  end

  def test_of_threads_that_start_at_once_one_does
    assert_equal [1, [7001]], late(<<~RUBY)
      Mwrap.start { nil }
      ready = Queue.new
      native = Mwrap.const_get(:Native)
      native.singleton_class.prepend(Module.new { define_method(:start) { |text| ready.pop && super(text) } })
      threads = Array.new(3) { Thread.new { Mwrap.start } }
      Thread.pass until ready.num_waiting == 3
      3.times { ready << true }
      started = threads.count(&:value)
      Fiddle.malloc(7001) # MAKE
      report started, sizes(at("MAKE"))
    RUBY
  end
end
