# frozen_string_literal: true

require "test_helper"

# `mwrap check` on memory that never goes through malloc.
class CheckMappingsTest < MwrapTest
  def test_a_mapping_for_each_call
    answer = check("map_shared", 1)

    assert_equal([["#{folder}/work.rb:3", "mapped", 65_536]],
                 answer["leaks"].map { _1.values_at("location", "kind", "bytes_per_iteration") })
  end

  # As V8's does after a GC of its own.
  def test_a_heap_that_pauses_in_the_last_round_is_a_leak
    assert_equal([["#{folder}/work.rb:3", "mapped"]],
                 check("map_shared", 1, calls: 660)["leaks"].map { _1.values_at("location", "kind") })
  end

  def test_a_full_cache_on_another_line_does_not_excuse_it
    write("cache.rb", <<~RUBY)
      CACHE = []
      Object.prepend(Module.new { def work = super.then { CACHE << "c" * 9000 if CACHE.size < 400 } })
    RUBY

    assert_equal(["mapped"], check("map_shared", 1, "-r", "./cache.rb")["leaks"].map { _1["kind"] })
  end

  def test_a_pool_that_has_filled_is_no_leak
    assert_empty check("map_shared", 0, calls: 300)["leaks"]
  end

  def test_a_rise_of_the_rss_that_no_site_explains_is_no_all_clear
    answer = check("map_unseen", 2)

    assert_equal [false, []], answer.values_at("conclusive", "leaks")
    assert_in_epsilon 65_536, answer["unexplained_bytes_per_iteration"], 0.05
    assert_match(/RSS grew by .* that no site explains/, answer["notes"].first)
  end

  def test_an_allowed_leak_does_not_hide_it
    assert_equal 1, check("map_unseen", 2, "--allow", "Fiddle.malloc")["allowed"].size
  end

  def test_what_an_engines_own_thread_maps_is_charged_to_the_line_that_waits_for_it
    libruby = File.read("/proc/self/maps")[%r{/\S*libruby.*}]
    library = fixture_library("released.c", *ruby_headers, "-Wl,--no-as-needed", libruby)
    write("work.rb", <<~RUBY)
      require "fiddle"
      def work = map_on_another_thread
      deep_bound = Fiddle::Handle.new("#{library}", Fiddle::RTLD_NOW | 8) # as mini_racer opens V8
      Fiddle::Function.new(deep_bound["Init_released"], [], Fiddle::TYPE_VOID, need_gvl: true).call
    RUBY

    assert_equal([["#{folder}/work.rb:2", "mapped", 65_536]],
                 answer(1)["leaks"].map { _1.values_at("location", "kind", "bytes_per_iteration") })
  end

  private

  def check(function, status, *flags, calls: 1 << 20)
    write("work.rb", <<~RUBY)
      require "fiddle"
      MAP = Fiddle::Function.new(Fiddle.dlopen("#{fixture_library("mapper.c")}")["#{function}"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_VOID)
      def work = (MAP.call(65_536) if ($calls = $calls.to_i + 1) <= #{calls}) || (Fiddle.malloc(70_000) if ENV["KNOWN"])
    RUBY
    answer(status, *flags, env: flags.include?("--allow") ? { "KNOWN" => "1" } : {})
  end

  def answer(status, *flags, env: {})
    result = mwrap(*%w[check -r ./work.rb -e work --iterations 1000 --format json], *flags, env: env)

    assert_equal status, result.status.exitstatus, result.to_s
    JSON.parse(result.out)
  end
end
