# frozen_string_literal: true

require "test_helper"
require "support/heap_dumps"

# C memory in the dumps of tracked processes, and the holders that only those know.
class HeapLiveNativeTest < MwrapTest
  include HeapDumps

  MB = 1_000_000
  CONTEXTS = <<~RUBY
    require "openssl"
    OpenSSL::SSL::SSLContext.new
    INNOCENT = Array.new(20_000) { |n| "country \#{n}".ljust(200) }
    $cache = Array.new(2000) { OpenSSL::SSL::SSLContext.new }
  RUBY
  CLEAR = <<~RUBY
    def held = 3.times { GC.start }.then { Mwrap.stats[:live_bytes] }
    before = held
    Mwrap::Heap.dump("heap.json")
    $cache.clear
    report before - held
  RUBY

  def test_what_is_said_to_be_retained_is_what_clearing_frees
    ALLOCATORS.each_value do |library|
      freed = observe(CONTEXTS + CLEAR, env: { "LD_PRELOAD" => [LIBRARY, *library].join(":") })
      first = heap("top", "heap.json")["rows"].first

      assert_equal ["$cache (Array)"], first["path"]
      assert_in_epsilon freed, first["native_bytes"], 0.05
      assert_operator first["retained_bytes"], :>, first["native_bytes"]
      assert_equal first["native_bytes"], heap("why", "heap.json", "OpenSSL::SSL::SSLContext")["rows"][0]["native_bytes"]
    end
  end

  def test_a_sampled_process_gets_an_estimate_on_each_allocator
    ALLOCATORS.each do |name, library|
      freed = observe(CONTEXTS + CLEAR,
                      env: { "LD_PRELOAD" => [LIBRARY, *library].join(":"), "MWRAP" => "sample:32k,seed:1" })
      top = heap("top", "heap.json")

      assert_in_epsilon freed, top["rows"].first["native_bytes"], 0.15, name
      assert_match(/sampled process/, top["native_note"])
    end
  end

  def test_a_dump_outlives_an_allocator_that_faults_at_a_guessed_pointer
    preload = [LIBRARY, fixture_library("faulting_sizes.c"), ALLOCATORS[:jemalloc]].join(":")
    freed = observe(CONTEXTS + CLEAR, env: { "LD_PRELOAD" => preload, "MWRAP" => "sample:32k,seed:1" })

    assert_in_epsilon freed, heap("top", "heap.json")["rows"].first["native_bytes"], 0.2
  end

  def test_a_size_that_an_extension_reports_is_not_counted_again
    observe(<<~RUBY)
      $cache = Array.new(100) { Fiddle::Pointer.malloc(100_000, Fiddle::RUBY_FREE).tap { _1[0, 100_000] = "\\0" * 100_000 } }
      report Mwrap::Heap.dump("heap.json")
    RUBY
    first = heap("top", "heap.json")["rows"].first

    assert_in_epsilon 10 * MB, first["retained_bytes"], 0.02
    assert_operator first["native_bytes"], :<, MB / 10
  end

  def test_a_word_that_points_far_into_a_block_makes_it_an_objects_only_near_its_end
    *near, far = [8192, 99_600, 8200].map do |offset|
      observe(<<~RUBY)
        $table = Fiddle::Pointer.malloc(800, Fiddle::RUBY_FREE)
        $table[0, 800] = Array.new(100) { Fiddle.malloc(100_000) + #{offset} }.pack("J*")
        report Mwrap::Heap.dump("heap.json")
      RUBY
      heap("why", "heap.json", "Fiddle::Pointer")["rows"].sum { _1["native_bytes"] }
    end

    near.each { assert_in_epsilon 10 * MB, _1, 0.1 }
    assert_operator far, :<, MB
  end

  def test_a_hash_table_of_rubys_keeps_only_the_blocks_of_its_live_entries
    edits = ["", "(1..100).step(2) { call(:rb_st_delete, table, Fiddle::Pointer[[_1].pack('J')], 0) }",
             "call(:rb_st_clear, table)"]
    kept = edits.map do |edit|
      observe(<<~RUBY)
        def call(name, *args) = Fiddle::Function.new(Fiddle::Handle::DEFAULT[name.name], args.map { :voidp }, :long, need_gvl: true).call(*args)
        table = call(:rb_st_init_numtable)
        (1..100).each { call(:rb_st_insert, table, _1, Fiddle.malloc(100_000)) }
        #{edit}
        $table = Fiddle::Pointer.new(table)
        report Mwrap::Heap.dump("heap.json")
      RUBY
      heap("why", "heap.json", "Fiddle::Pointer")["rows"].sum { _1["native_bytes"] }
    end

    assert_equal([10, 5, 0], kept.map { _1.fdiv(MB).round })
  end

  def test_a_record_that_only_resembles_such_a_table_keeps_its_blocks
    observe(<<~RUBY)
      def record(*words) = Fiddle::Pointer.new(Fiddle.malloc(words.size * 8)).tap { _1[0, words.size * 8] = words.pack("J*") }
      $record = record(0, Fiddle::Handle::DEFAULT["ruby_xfree"], 0, 0, 0, 0, record(*Array.new(100) { Fiddle.malloc(100_000) }).to_i)
      report Mwrap::Heap.dump("heap.json")
    RUBY

    assert_in_epsilon 10 * MB, heap("why", "heap.json", "Fiddle::Pointer")["rows"].sum { _1["native_bytes"] }, 0.1
  end

  def test_an_io_keeps_its_read_buffer
    observe(<<~RUBY)
      PIPES = Array.new(100) { IO.pipe.tap { |reader, writer| writer.puts || reader.gets } }
      report Mwrap::Heap.dump("heap.json")
    RUBY
    buffers = made_lines.select { _1["bytes"] >= 8192 }.group_by { _1["site"] }.values.max_by(&:size)

    # A stale word may lead an IO to some other block first.
    assert_includes 95..100, (buffers.map { _1["object"] }.uniq - ["0x0"]).size
  end

  def test_a_thread_that_has_ended_keeps_its_stack
    needs_ruby ">= 3.3"
    ALLOCATORS.values.product(["", "sample:64k"]) do |library, setting|
      threads = observe(<<~RUBY, env: { "LD_PRELOAD" => [LIBRARY, *library].join(":"), "MWRAP" => setting })
        DONE = Array.new(100) { Thread.new { 1 } }.each(&:join)
        Mwrap::Heap.dump("heap.json")
        report DONE.map { format("%#x", Fiddle.dlwrap(_1)) }
      RUBY
      lines = made_lines.group_by { _1["site"] }.values.max_by { |own| (own.map { _1["object"] } & threads).size }

      assert_operator (lines.map { _1["object"] } & threads).size, :>=, 95, [library, setting].inspect
      assert_includes 400_000..10_000_000, lines.sum { _1["bytes"] }, [library, setting].inspect
    end
  end

  # A later Ruby's own GC cannot mark such an object.
  def test_an_object_that_an_extension_has_hidden_does_not_end_a_dump
    needs_ruby "< 3.2"
    observe(<<~RUBY)
      class Hidden; def initialize = @value = 1; end
      $kept = [Hidden.new, Hidden.new]
      Fiddle::Function.new(Fiddle::Handle::DEFAULT["rb_obj_hide"], %i[long], :long, need_gvl: true).call(Fiddle.dlwrap($kept[0]))
      report Mwrap::Heap.dump("heap.json")
    RUBY

    assert_equal "$kept (Array)", path_to("Hidden").first
  end

  def test_a_dump_without_c_memory_says_so
    run_dumping('dump("plain.json")')

    assert_match(/no figures for what C libraries hold/, succeed(*LAUNCHER, *%w[heap top plain.json]).out)
  end

  def test_finalizers_extensions_ended_threads_and_blocks_are_named
    extension("registrar")
    chains = observe(<<~RUBY)
      require "./registrar"
      require "objspace"
      Finalized, Registered, Marked, Value, Captured = Array.new(5) { Class.new }
      def cleaner(state) = proc { state }
      def listen(kept) = ($listeners ||= []) << proc { kept }
      Thread.new do
        Finalized.new.then { |object| ObjectSpace.define_finalizer(object, cleaner([object])) }
        Registrar.keep(Registered.new) && Registrar.mark(Marked.new) && Registrar.keep_and_release(Object.new)
        $threads = [Thread.new { Value.new }.join]
        9.times { listen(Captured.new) } && nil
      end.join
      Mwrap::Heap.dump("heap.json")
      File.open("plain.json", "w") { ObjectSpace.dump_all(output: _1) }
      report [Finalized, Registered, Marked, Value].map { Mwrap::Heap.why(ObjectSpace.each_object(_1).first).to_s }
    RUBY

    assert_equal ["a finalizer → state (captured by the block at app.rb:4) → Array[0]",
                  *["the extension registrar.so, which registered it with the GC"] * 2,
                  "$threads → Array[0] → Thread#value (of a thread that has ended)"], chains
    assert_equal(["root extension registrar.so"] * 2, %w[Registered Marked].map { path_to(_1).first })
    assert_includes path_to("Value"), "Thread (ended, and keeps its value)"
    assert_includes path_to("Captured"), "Proc (the block at app.rb:5)"
    assert_equal "root finalizers", path_to("Finalized", "plain.json").first
  end

  private

  def made_lines = File.foreach("#{folder}/heap.json", mode: "rb").grep(/\A\{"type":"MADE"/).map { JSON.parse(_1) }
  def path_to(class_name, dump = "heap.json") = heap("why", dump, class_name)["rows"].first["path"]
end
