# frozen_string_literal: true

require "test_helper"

# The ways in which interposers have hurt their hosts: at start, at fork, and in the loader.
class HostsTest < MwrapTest
  DUMP = PRELOAD.merge("MWRAP" => "dump_path:dump").freeze

  def test_blocks_from_dlsym_and_from_an_earlier_constructor
    env = { "LD_PRELOAD" => fixture_library("early.c"), "MWRAP" => "dump_path:dump" }

    assert_equal "done\nfrom dlsym\n", assert_unchanged(fixture("deterministic.c"), env: env).out
    assert_equal [1001, 1], dumped["early_constructor"]
  end

  def test_a_ruby_that_runs_in_an_earlier_constructor
    libdir, name = RbConfig::CONFIG.values_at("libdir", "RUBY_SO_NAME")
    library = fixture_library("early_ruby.c", *ruby_headers, "-L#{libdir}", "-Wl,-rpath,#{libdir}", "-l#{name}")

    assert_equal "9\n", assert_unchanged("true", env: { "LD_PRELOAD" => library }).out
  end

  def test_fork_while_threads_allocate_on_every_allocator
    ALLOCATORS.slice(:glibc, :jemalloc, :mimalloc).each_value do |library|
      result = succeed(hostile, "fork", env: { "LD_PRELOAD" => [LIBRARY, *library].join(":") })

      assert_equal "failed children: 0\n", result.out
    end
  end

  def test_hooks_between_vfork_and_exec
    assert_equal "survived\n", assert_unchanged(hostile, "vfork").out
  end

  def test_a_jump_out_of_a_stack_overflow_leaves_tracking_on
    assert_equal "survived\n", succeed(hostile, "overflow", env: DUMP).out
    assert_equal [1001, 1], dumped["after_overflow"]
  end

  def test_a_signal_handler_that_allocates
    assert_equal "survived\n", assert_unchanged(hostile, "signals").out
  end

  def test_no_thread_no_descriptor_no_signal_mask_and_no_edit_of_environ
    assert_match(/^MWRAP=dump_path:dump$/, assert_unchanged(hostile, "state", env: { "MWRAP" => "dump_path:dump" }).out)
  end

  def test_a_reused_descriptor_is_not_written_to
    ["dump_fd:5", "dump_fd:2", ""].each do |options|
      succeed(*LAUNCHER, hostile, "descriptors", env: { "MWRAP" => options }, 5 => File::NULL)

      assert_empty File.read("#{folder}/precious"), options
    end
  end

  def test_plugins_by_runpath_with_dynamic_tls_and_deepbind
    plugin = fixture_library("plugin.c")
    host = fixture("plugin_host.c", "-Wl,--enable-new-dtags,-rpath,#{File.dirname(plugin)}")

    assert_equal "pending error: no\nclosed: 0\nclosed: 0\n",
                 assert_unchanged(host, File.basename(plugin), "deep", plugin).out
  end

  def test_an_unloaded_library_keeps_its_blocks_and_lends_no_name
    plugins = %w[first other].map { |name| fixture_library("plugin.c", "-DNAME=#{name}") }
    succeed(fixture("plugin_host.c"), *plugins, env: DUMP)
    rows = dump_rows(File.read("#{folder}/dump"))

    plugins.each do |plugin|
      assert_equal [[2002, 2]], rows.select { |name, _| name.match?(/\A#{Regexp.escape(plugin)}\(\+0x\h+\) /) }.values
    end
  end

  def test_the_first_cxx_library_of_a_ruby_process
    script = <<~RUBY
      library = Fiddle::Handle.new(ARGV[0], Fiddle::RTLD_LAZY)
      Fiddle::Function.new(library["tail_call"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_VOIDP).call(1001)
      Fiddle::Function.new(library["run"], [], Fiddle::TYPE_VOID).call
    RUBY
    result = assert_unchanged(RUBY, "-rfiddle", "-e", script, fixture_library("late_cxx.cpp", "-O2"))

    assert_match(/\Amissing.so: cannot open/, result.out)
  end

  def test_mwrap_so_asks_little_of_the_loader
    dynamic = succeed("readelf", "--wide", "--dynamic", "--program-headers", LIBRARY).out
    needed = dynamic.scan(/NEEDED.*\[(.*?)[.-](?:so|linux)/).flatten

    assert_empty needed - %w[liburcu-cds libc libm libdl libpthread ld]
    assert_operator dynamic[/^ +TLS .* (0x\h+) R/, 1].hex, :<=, 128
    refute_match(/RPATH|RUNPATH/, dynamic)
  end

  def test_assertions_are_in_the_debug_build_alone
    assert_equal ENV.key?("MWRAP_DEBUG"), File.binread(LIBRARY).include?("mw_thread_state == MW_THREAD_BUSY")
  end

  def test_only_the_hooks_and_init_are_exported
    exported = succeed("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).out.split.grep_v(/\A_Z[nd]/)

    assert_equal %w[Init_mwrap aligned_alloc calloc dlclose free free_aligned_sized free_sized malloc memalign mmap
                    mmap64 mremap munmap posix_memalign pthread_create pvalloc rb_gc_register_address
                    rb_gc_register_mark_object rb_gc_unregister_address rb_global_variable rb_nogvl
                    rb_thread_call_without_gvl rb_thread_call_without_gvl2 realloc reallocarray valloc], exported.sort
  end

  private

  def hostile = fixture("hostile_host.c")
  def dumped = by_function(dump_rows(File.read("#{folder}/dump")))
end
