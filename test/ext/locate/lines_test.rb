# frozen_string_literal: true

require "test_helper"
require "support/extension_build"

class LinesTest < MwrapTest
  include ExtensionBuild

  MANY_KINDS_OF_CODE = <<~RUBY
    def in_method = Fiddle.malloc(1001) # 1001
    define_method(:defined) { Fiddle.malloc(1002) } # 1002
    dumped = Marshal.dump("x" * 100_002)
    kept = []
    50.times do
      in_method
      defined
      [1].each { Fiddle.malloc(1003) } # 1003
      [1004].each(&Fiddle.method(:malloc)) # 1004
      Thread.new { Fiddle.malloc(1005) }.join # 1005
      Fiber.new { Fiddle.malloc(1006) }.resume # 1006
      1007.then(&Fiddle.method(:malloc)) # 1007
      kept << Marshal.load(dumped) # 100003
    end
    report [*1001..1007, 100_003].map { |size| blocks_of(size, at(size)) }
  RUBY

  def test_every_kind_of_frame_with_and_without_a_jit
    jit_flags.each { |flags| assert_equal [50] * 8, observe(MANY_KINDS_OF_CODE, flags: flags), flags.inspect }
  end

  def test_the_portable_path_agrees
    assert_equal [50] * 8, observe(MANY_KINDS_OF_CODE, env: PORTABLE)
  end

  def test_the_portable_path_under_a_jit_keeps_the_file
    jit_flags.each do |flags|
      blocks = observe(<<~RUBY, flags: flags, env: PORTABLE)
        def leak = Fiddle.malloc(1001)
        5000.times { leak }
        report Mwrap.each.sum { |name, *| name.start_with?("app.rb:") ? blocks_of(1001, Mwrap[name]) : 0 }
      RUBY

      assert_equal 5000, blocks, flags.inspect
    end
  end

  def test_yjit_switched_on_later
    needs_ruby ">= 3.3"
    skip "this Ruby was built without YJIT" unless defined?(RubyVM::YJIT.enable)
    [{}, PORTABLE].each do |env|
      total = observe(<<~RUBY, env: env)
        RubyVM::YJIT.enable
        def leak = Fiddle.malloc(1001)
        5000.times { leak }
        report Mwrap.each.sum { |name, *| name.start_with?("app.rb:") ? blocks_of(1001, Mwrap[name]) : 0 }
      RUBY

      assert_equal 5000, total
    end
  end

  def test_no_location_is_internal
    jit_flags.each do |flags|
      names = observe("Array.new(99) { [Time.now.to_s, 9.times.to_a] }; report locations", flags: flags)

      assert_empty names.grep(/\A<internal:/)
    end
  end

  def test_code_that_reuses_the_memory_of_freed_code_gets_its_own_line
    (jit_flags.product([{}]) << [[], PORTABLE]).each do |flags, env|
      wrong = observe(<<~'RUBY', flags: flags, env: env)
        3000.times do |n|
          code = RubyVM::InstructionSequence.method(:compile)
          compile = -> { code.call("Fiddle.malloc(1001)", "file#{n}.rb", nil, n + 1) }
          (n.even? ? compile.call : Mwrap.quiet { compile.call }).eval
          GC.start if n % 50 == 0
        end
        counts = Array.new(3000) { |n| Mwrap["file#{n}.rb:#{n + 1}"]&.live_bytes.to_i / 1001 }
        report counts.count { |count| count == 0 }
      RUBY

      assert_equal 0, wrong
    end
  end

  def test_eval_uses_its_own_file_and_line
    assert_equal [1, 1], observe(<<~'RUBY')
      def run(line) = eval("\nFiddle.malloc(1001)", binding, "page.erb", line)
      [40, -3].each { |line| run(line) }
      report blocks_of(1001, Mwrap["page.erb:41"]), blocks_of(1001, Mwrap["page.erb:-2"])
    RUBY
  end

  def test_calls_without_the_gvl_keep_their_line
    (jit_flags.product([{}]) << [[], PORTABLE]).each do |flags, env|
      counts = observe(<<~RUBY, flags: flags, env: env)
        MALLOC = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_LONG)
        threads = [Thread.new { 500.times { MALLOC.call(1001) } }, # first
                   Thread.new { 300.times { MALLOC.call(1002) } }] # second
        threads.each(&:join)
        report blocks_of(1001, at(:first)), blocks_of(1002, at(:second))
      RUBY

      assert_equal [500, 300], counts
    end
  end

  def test_an_exception_from_a_callback_leaves_no_line_behind
    [{}, PORTABLE].each do |env|
      assert_equal 0, observe(<<~RUBY, env: env)
        closure = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_VOID, []) { raise "no" }
        function = Fiddle::Function.new(closure, [], Fiddle::TYPE_VOID)
        error_from { function.call } # raised
        Mwrap.reset
        kept = Array.new(500_000) { Object.new }
        GC.start
        report at(:raised).allocations
      RUBY
    end
  end

  def test_zlib_keeps_its_line
    assert_operator observe(<<~RUBY), :>, 1_000_000
      require "zlib"
      packed = Zlib.deflate("x" * 100_000)
      streams = Array.new(40) { Zlib::Inflate.new }
      streams.each { |stream| stream << packed[0, 60] } # window
      report blocks_of(32_768, at(:window)) * 32_768
    RUBY
  end

  def test_a_thread_that_is_not_rubys_is_charged_to_its_calling_address
    library = fixture_library("native_threads.c")
    name, blocks, by_address = observe(<<~RUBY)
      Fiddle::Function.new(Fiddle.dlopen(#{library.dump})["leak_on_a_thread"], [], Fiddle::TYPE_VOID).call
      name = locations.grep(/leak_here/).first
      report name, blocks_of(1001, Mwrap[name]), Mwrap["anything \#{name[/\\[.*/]} at all"].name
    RUBY

    assert_match(/\A#{Regexp.escape(library)}\(leak_here\+0x\h+\) \[0x\h+\]\z/, name)
    assert_equal [100, name], [blocks, by_address]
  end

  def test_a_wrong_layout_is_caught_and_the_portable_path_takes_over
    copy = build_with("MW_FRAME_WORDS=9")

    assert_match(/^note +lines +the portable path is in use: its/, succeed(RUBY, "#{copy}/bin/mwrap", "doctor").out)
    assert_equal [50] * 8, observe(MANY_KINDS_OF_CODE, env: { "LD_PRELOAD" => "#{copy}/lib/mwrap/mwrap.so" })
  end
end
