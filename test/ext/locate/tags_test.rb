# frozen_string_literal: true

require "test_helper"
require "support/capture"

class TagsTest < MwrapTest
  include Capture

  def test_a_tag_covers_its_fiber_and_the_innermost_wins
    [{}, PORTABLE].each do |env|
      sites = capture(<<~RUBY, flags: ["-rmwrap"], env: env).at("app.rb:1")
        def take(size) = MALLOC.call(size * 1_000_000)
        MALLOC = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_LONG)
        Mwrap.tag("GET /a") do
          take(1)
          Mwrap.tag(:inner) { take(2); raise } rescue take(4)
          Fiber.new { take(8) }.resume
          Mwrap.quiet { Mwrap.tag("quiet") { take(16) } }
        end
        take(32)
      RUBY

      assert_equal({ "GET /a" => 5, "inner" => 2, nil => 40 }, sites.to_h do |site|
        [site.tag, site.live_bytes / 1_000_000]
      end)
    end
  end

  def test_the_number_of_tags_is_bounded
    sites = capture('1500.times { |n| Mwrap.tag("t#{n}") { Fiddle.malloc(100_000) } }', flags: ["-rmwrap"]).sites
    by_tag = sites.select(&:tag).group_by(&:tag).transform_values { |group| group.sum(&:live_bytes) / 100_000 }

    assert_equal [1001, 500], [by_tag.size, by_tag["(other tags)"]]
  end

  def test_with_and_without_tracking
    script = 'report Mwrap.tag("a") { 7 }, error_from { Mwrap.tag(1) {} }, error_from { Mwrap.tag("a") }'

    [PRELOAD, { "LD_PRELOAD" => nil }].each do |env|
      assert_equal [7, TypeError, LocalJumpError], observe(script, flags: ["-I#{ROOT}/lib"], env: env)
    end
    assert_match(/tracking is off.*NotTrackingError/,
                 run_program(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-e", "Mwrap.snapshot").err)
  end
end
