# frozen_string_literal: true

require "test_helper"

# Calls that are looked up in the library that defines them.
class DirectCallsTest < MwrapTest
  PRIVATE_CALLS = { glibc: %w[__libc_malloc __libc_free], jemalloc: %w[mallocx dallocx],
                    tcmalloc: %w[tc_malloc tc_free], mimalloc: %w[mi_malloc mi_free] }.freeze

  def test_ffi_on_libc_has_its_leak_and_its_frees_seen
    write("app.rb", <<~RUBY)
      require "ffi"; require "mwrap"
      module C
        extend FFI::Library
        ffi_lib FFI::Library::LIBC
        attach_function :malloc, [:size_t], :pointer
        attach_function :free, [:pointer], :void
        attach_function :strdup, [:string], :pointer
      end
      500.times { C.malloc(100_000) }
      Array.new(500) { C.strdup("x" * 99_999) }.each { C.free(_1) }
      p Mwrap.leaks.select { _1.lost_bytes > 1_000_000 }.map(&:location)
      p [9, 10].map { Mwrap["app.rb:\#{_1}"].live_bytes / 1_000_000 }
    RUBY

    assert_equal %(["app.rb:9"]\n[50, 0]\n), succeed(*LAUNCHER, RUBY, "app.rb", env: with_gem("ffi", "1.17.4")).out
  end

  def test_a_deep_bound_library_is_tracked_and_keeps_glibcs_allocator
    ALLOCATORS.values.product([[LIBRARY], []]).each do |allocator, preload|
      env = { "LD_PRELOAD" => [*preload, *allocator].join(":") }
      blocks, in_glibc = observe(<<~RUBY, env: env, flags: ["-I#{ROOT}/lib"])
        Mwrap.start unless Mwrap.tracking?
        deep_bind = 8
        library = Fiddle::Handle.new(#{fixture_library("deep_bound.c").dump}, Fiddle::RTLD_NOW | deep_bind)
        in_glibc = Fiddle::Function.new(library["allocate"], [], Fiddle::TYPE_SIZE_T).call # call
        report blocks_of(1001, at(:call)), in_glibc
      RUBY

      assert_equal [4, reaches_glibc?(allocator)], [blocks, in_glibc > 1001], env.inspect
    end
  end

  def test_an_allocators_private_calls_work_and_are_named
    PRIVATE_CALLS.each do |name, calls|
      before, after = observe(<<~RUBY, env: { "LD_PRELOAD" => [LIBRARY, *ALLOCATORS.fetch(name)].join(":") })
        def bypassed = Mwrap.snapshot.facts.text("bypassed")
        before = bypassed
        #{calls}.inject(1001) do |argument, call|
          Fiddle::Function.new(Fiddle::Handle::DEFAULT[call], [Fiddle::TYPE_SIZE_T] * 2, Fiddle::TYPE_SIZE_T).call(argument, 0)
        end
        report before, bypassed
      RUBY

      assert_equal ["", calls.join(", ")], [before, after]
    end
  end

  private

  # Before glibc 2.34, jemalloc takes over these calls too, through __malloc_hook.
  def reaches_glibc?(allocator)
    has_hooks = Gem::Version.new(Etc.confstr(Etc::CS_GNU_LIBC_VERSION)[/[\d.]+/]) < Gem::Version.new("2.34")
    !(has_hooks && allocator == ALLOCATORS[:jemalloc])
  end
end
