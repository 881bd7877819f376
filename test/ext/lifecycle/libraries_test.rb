# frozen_string_literal: true

require "support/late_start"

class LateLibrariesTest < MwrapTest
  include LateHelper

  LINKINGS = [%w[-Wl,-z,lazy], %w[-Wl,-z,now,-z,relro -fno-plt], %w[-Wl,--hash-style=sysv]].freeze

  ALLOCATORS.each do |name, allocator|
    define_method("test_sees_libraries_loaded_before_and_after_with_#{name}") do
      paths = [*LINKINGS.map { library(*_1) }, fixture_library("late_operators.cpp")]
      copies = paths.each_with_index.map { |path, n| write("copy#{n}.so", File.binread(path)) }
      expected = ([[[*7001..7008], []]] * LINKINGS.size) + [[[*7001..7003], []]]

      assert_equal expected * 2, late(<<~RUBY, env: { "LD_PRELOAD" => allocator })
        before = #{paths}.map { lazily(_1) }
        Mwrap.start
        report((before + #{copies}.map { lazily(_1) }).map do |library|
          function(library, "keep").call # KEEP
          kept = sizes(at("KEEP"))
          function(library, "release").call
          [kept, sizes(at("KEEP"))]
        end)
      RUBY
    end
  end

  # No word of any library may still point into mwrap.so, and no page may have changed its protection.
  def test_stop_puts_the_tables_back
    during, after, protection_changes = late(<<~'RUBY', env: { "LIBRARY" => library(*LINKINGS[1]) })
      def areas = File.readlines("/proc/self/maps").map(&:split).select { _1[5]&.match?(/\.so|bin\/ruby|late_library/) }
      def range(area) = Range.new(*area[0].split("-").map(&:hex), true)
      def pages = areas.flat_map { |area| range(area).step(4096).map { [_1, area[1]] } }
      def hooked(hooks)
        areas.reject { _1[5].end_with?("/mwrap.so") }.select { _1[1] == "r--p" || _1[1] == "rw-p" }.map { range(_1) }
             .sum { |area| hooks.count { Fiddle::Pointer.new(area.begin)[0, area.size].include?([_1].pack("Q")) } }
      end
      def addresses = %w[malloc free realloc mmap pthread_create rb_nogvl].map { Fiddle::Handle::DEFAULT[_1] }
      originals = addresses
      before = pages
      Mwrap.start
      library = lazily(ENV["LIBRARY"])
      hooks = addresses - originals
      during = [hooks.size, hooked(hooks) > hooks.size]
      Mwrap.stop
      report during, [addresses == originals, hooked(hooks)], before - pages
    RUBY

    assert_equal [[6, true], [true, 0], []], [during, after, protection_changes]
  end

  def test_a_call_without_the_gvl_is_charged_to_its_line
    assert_equal [*7001..7008], late(<<~RUBY)
      keep = Fiddle::Function.new(lazily(#{library.dump})["keep"], [], Fiddle::TYPE_VOID)
      Thread.new { sleep }
      Mwrap.start
      keep.call # KEEP
      report sizes(at("KEEP"))
    RUBY
  end
end
