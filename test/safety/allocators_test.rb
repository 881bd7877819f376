# frozen_string_literal: true

require "test_helper"

class AllocatorsTest < MwrapTest
  SIZES = { "malloc" => 1_000_001, "calloc" => 1_000_002, "realloc" => 1_000_003, "reallocarray" => 1_000_004,
            "posix_memalign" => 1_000_005, "aligned_alloc" => 1_000_064, "memalign" => 1_000_007,
            "valloc" => 1_000_008, "pvalloc" => 1_000_009 }.transform_keys { |name| "via_#{name}" }.freeze

  def test_every_call_counts_the_same_on_every_allocator
    each_allocator do |name, env, flags|
      totals, live = figures(fixture("every_call.c", *flags), env: env)

      assert_equal SIZES.transform_values { |size| [100 * size, 100] }, totals.slice(*SIZES.keys), name
      assert_equal SIZES.transform_values { |size| [size, 1] }, live.slice(*SIZES.keys), name
    end
  end

  def test_new_and_delete_count_once_on_every_allocator
    each_allocator do |name, env, flags|
      totals, live = figures(fixture("operators.cpp", *flags), env: env)

      assert_equal [[13_000_013, 13], [1_000_001, 1]], [totals["every_form"], live["every_form"]], name
      assert_operator totals.values.sum(&:first), :<, 17_000_000, name
    end
  end

  def test_a_new_handler_and_bad_alloc
    each_allocator do |name, env, flags|
      program = fixture("operators.cpp", *flags)
      # A mimalloc that was compiled as C, as Debian's is, cannot throw bad_alloc and aborts instead.
      ending = name.start_with?("mimalloc") ? [0, "ABRT"] : 0
      result = assert_unchanged(program, "fail", ending:, env: env.merge(QUIET_TCMALLOC), rlimit_core: 0)
      next if result.status.signaled?

      totals, live = figures(program, "fail", env: env.merge(QUIET_TCMALLOC))

      assert_equal [[2_000_000, 1], nil], [totals["out_of_memory"], live["out_of_memory"]], name
      assert_equal [3_000_000, 1], live["afterwards"], name
    end
  end

  def test_the_c_contract_holds_on_every_allocator
    each_allocator do |name, env, flags|
      program = fixture("contract.c", *flags)
      assert_unchanged(program, env: env.merge(QUIET_TCMALLOC))
      totals, live = figures(program, env: env.merge(QUIET_TCMALLOC))

      assert_equal [[1001, 1]] * 2, [totals["failed_realloc"], live["failed_realloc"]], name
      assert_equal [[(8196 << 20) + 1, 2], [(4 << 30) + 1, 1]], [totals["over_4_gb"], live["over_4_gb"]], name
      assert_equal [[4_800_000, 200_000], nil], [totals["errno_through_growth"], live["errno_through_growth"]], name
    end
  end

  def test_foreign_pointers_are_a_miss_and_unseen_frees_do_not_pile_up
    totals, live = figures(fixture("foreign_pointers.c"))

    assert_equal [[7000, 1], [7000, 1]], [totals["made_unseen"], live["made_unseen"]]
    assert_equal [[1_001_000, 1000], [1001, 1]], [totals["freed_unseen"], live["freed_unseen"]]
  end

  def test_replaced_operators_stay_in_use
    each_allocator do |_, env, flags|
      assert_match(/\Acaught 7 after [1-9]/, assert_unchanged(fixture("own_operators.cpp", *flags), env: env).out)
    end
    [[], [fixture_library("late_cxx.cpp")]].each do |earlier|
      result = assert_unchanged(fixture("plugin_host.c"), *earlier, fixture_library("own_operators.cpp"))

      assert_match(/caught 7 after [1-9]/, result.out)
    end
  end

  def test_ruby_lines_and_cmake_on_every_allocator
    ALLOCATORS.compact.each_value do |library|
      env = { "LD_PRELOAD" => library }
      location, (bytes,) = summary_rows(mwrap(RUBY, "#{ROOT}/examples/leak.rb", env: env).err).first

      assert_equal ["#{ROOT}/examples/leak.rb:6", 512], [location, bytes / 100_000], library
      assert_unchanged("cmake", "--version", env: env)
    end
  end

  def test_an_allocator_ahead_is_named_and_the_program_runs
    ALLOCATORS.compact.each_value do |library|
      env = { "LD_PRELOAD" => "#{library}:#{LIBRARY}", "MWRAP" => "dump_fd:1" }
      ruby = succeed(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-e", "print Mwrap.tracking?", env: env)

      assert_equal "false", ruby.out
      [ruby, succeed(fixture("every_call.c"), env: env), succeed("cmake", "--version", env: env)].each do |result|
        assert_one_line(/tracking is off: \S+#{library} is ahead of mwrap.so.*first in LD_PRELOAD/, result.err)
      end
    end
  end

  def test_totals_agree_with_valgrind
    program = fixture("deterministic.c")
    allocations, bytes = succeed("valgrind",
                                 program).err.delete(",").match(/(\d+) allocs \d+ frees (\d+) bytes/).captures

    assert_equal [Integer(bytes), Integer(allocations)], figures(program).first.values.transpose.map(&:sum)
  end

  def test_totals_agree_with_heaptrack
    program = fixture("deterministic.c")
    succeed("heaptrack", "-o", "heap", program)
    succeed("heaptrack_print", *Dir.glob("#{folder}/heap.*"), "--print-histogram", "sizes")
    # heaptrack brings libstdc++ along, whose start-up block is larger than any of the program's.
    sizes = File.readlines("#{folder}/sizes").map { |line| line.split.map(&:to_i) }.reject { |size, _| size > 9000 }

    assert_equal [sizes.sum { |size, count| size * count }, sizes.sum(&:last)], figures(program).first["step"]
  end

  QUIET_TCMALLOC = { "TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD" => ((1 << 63) - 1).to_s }.freeze

  private

  # [total, allocations] and [live bytes, live blocks], each by function.
  def figures(*command, env: {})
    FileUtils.rm_f("#{folder}/dump")
    succeed(*LAUNCHER, *command, env: env.merge("MWRAP" => "dump_path:dump"))
    [dump_rows(File.read("#{folder}/dump")), summary_rows(succeed(*LAUNCHER, *command, env: env).err)]
      .map { |rows| by_function(rows) }
  end
end
