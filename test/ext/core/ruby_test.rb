# frozen_string_literal: true

require "support/cores"

# Cores of Ruby, with mwrap and without.
class RubyCoreTest < CoreTest
  DROPPING = <<~RUBY
    require "fiddle"
    50_000.times { Fiddle.malloc(1000) }
    $pointers = Array.new(1000) { Fiddle::Pointer.malloc(504) }
    $integers = Array.new(1000) { Fiddle.malloc(504) }
    $files = Array.new(50) { File.open(__FILE__).tap(&:gets) }
    Thread.new { local = "t" * 5000; sleep; local }
    (fiber = Fiber.new { local = Fiddle.malloc(504); Fiber.yield; local }).resume
    GC.start
  RUBY
  BUSY = <<~RUBY
    require "fiddle"
    require "json"
    Order = Struct.new(:id, :text)
    $orders = Mwrap.tag("import") { Array.new(20_000) { |id| Order.new(id, "x" * (id % 900)) } }
    Mwrap.tag("GET /export") { Array.new(60) { "y" * 1_000_000 }.size }
    Array.new(3) { Thread.new { 20_000.times.map { "z" * 700 }.select { rand < 0.1 } } }.each { ($kept ||= []) << _1.value }
    3000.times { Fiddle.malloc(1000) }
    file, native = File.open("before.mwrap", "wb"), Mwrap.const_get(:Native)
    GC.start
    GC.disable
    map = Fiddle::Function.new(Fiddle.dlopen(nil)["mmap"], [Fiddle::TYPE_LONG] * 6, Fiddle::TYPE_VOIDP, need_gvl: true)
    Mwrap.tag("job") do
      $open = "w" * 9_000_000
      map.call(0, 1 << 22, 3, 0x22, -1, 0)[0, 1 << 20] = "m" * (1 << 20)
      # Ruby frees blocks as its call caches fill. So a first turn fills them, and little follows the snapshot.
      [0, Signal.list["XCPU"]].each do |signal|
        Mwrap.quiet { file.truncate(file.pwrite(native.snapshot, 0)); Process.kill(signal, $$) }
      end
    end
  RUBY

  def test_dropped_blocks_are_found_without_mwrap
    lost = json("leaks", ruby_core(DROPPING, tracked: false), status: 1)["rows"]
    dropped, others = lost.partition { |row| row["block_size"].between?(1000, 1016) }

    assert_includes(49_500..50_000, dropped.sum { _1["lost_blocks"] })
    assert_operator others.sum { _1["lost_bytes"] }, :<, 20_000
    assert_empty(others.select { _1["block_size"] == 504 })
  end

  def test_dropped_blocks_are_found_at_their_line_over_each_allocator
    ALLOCATORS.each do |name, library|
      lost = lost_blocks(json("leaks", ruby_core(DROPPING, env: { "LD_PRELOAD" => library }), status: 1))

      assert_includes 49_500..50_000, lost.delete("app.rb:2"), name
      assert_empty lost.keys.grep(/app\.rb/), name
    end
  end

  def test_another_rubys_core_is_read_as_well
    write("app.rb", "$kept = Array.new(200_000) { Object.new }; GC.start; #{DUMP_CORE}")

    [RUBY, other_ruby].each do |ruby|
      heap = heap_of(kernel_core(ruby, "app.rb"))

      assert_includes 8_000_000..12_000_000, heap["parts"]["heap_used"], ruby
      assert_operator heap["parts"]["heap_empty"], :<, heap["parts"]["heap_used"], ruby
    end
  end

  def test_a_report_equals_the_snapshot_from_just_before
    [[], %w[--stack all --native 8 --objects 16k], %w[--sample 64k]].each do |flags|
      core = ruby_core(BUSY, *flags)

      %w[stack tag class].each do |by|
        before, after = ["before.mwrap", core].map { |source| figures(source, by) }

        assert_equal [[], []], [before - after, after - before], [flags, by]
        assert_operator after.sum { _1["memory_bytes"] }, :>, 20_000_000
      end
      assert_equal(*["before.mwrap", core].map { json("report", _1, "--by", "require").except("time", "rss", "notes") })
      assert_equal(*["before.mwrap", core].map { |source| spikes(source) })
    end
  end

  def test_a_file_is_not_charged_for_blocks_whose_frees_were_still_queued
    write("part.rb", "KEPT, FREED = Array.new(2) { Array.new(25) { 'x' * 20_000 } }")
    core = ruby_core(<<~RUBY, "--objects", "off")
      require "./part"
      # The first turn fills Ruby's caches, so that the second allocates nothing.
      [[[+"a"], 0], [FREED, Signal.list["XCPU"]]].each do |texts, signal|
        Mwrap.total_bytes_freed
        texts.each(&:clear)
        Process.kill(signal, $$)
      end
    RUBY
    part = json("report", core, "--by", "require")["rows"].find { _1["location"].end_with?("part.rb") }

    assert_in_delta 500_000, part["memory_bytes"], 40_000
  end

  def test_each_of_many_lines_keeps_what_was_live_at_a_reset
    core = ruby_core(<<~RUBY, "--objects", "off")
      part = "x" * 3000
      # The lines make no object and start no GC, either of which could grow a table of Ruby's there.
      GC.disable
      $kept = Array.new(5000) { +"" }.each_with_index { |text, line| eval("text << part", nil, "made.rb", line + 1) }
      GC.enable
      require "objspace"
      File.write("size", ObjectSpace.memsize_of($kept[0]) - ObjectSpace.memsize_of(+""))
      GC.start
      Mwrap.reset
    RUBY
    rows = json("report", core)["rows"].select { _1["location"].start_with?("made.rb") }
    size = Integer(File.read("#{folder}/size"))

    assert_equal({ [0, size, size] => 5000 },
                 rows.map { |row| row.values_at("total_bytes", "live_bytes", "peak_bytes") }.tally)
  end

  def test_memory_is_divided_as_the_process_would_have
    core = ruby_core(BUSY)
    before, after = ["before.mwrap", core].map { |source| heap_of(source) }

    %w[live kept heap_used heap_empty mapped].each do |part|
      assert_in_delta before["parts"][part], after["parts"][part], before["rss"] / 50, part
    end
    assert_operator after["explained_share"], :>, 0.98
    assert_equal after["parts"].keys, after["estimated"]
  end

  def test_a_diagnosis_has_the_spike_and_the_lost_blocks
    core = ruby_core(BUSY)
    diagnosis = json("diagnose", core, status: 1)
    findings = diagnosis["findings"].to_h { |one| [one["kind"], one.values_at("location", "tag")] }

    assert_equal({ "spike" => ["app.rb:5", "GET /export"], "lost" => ["app.rb:7", nil] }, findings)
    assert_match(/died of SIGXCPU.* running job /, diagnosis["notes"].first)
    assert_equal 1, json("report", "before.mwrap", core)["processes"].size
  end

  def test_a_crash_is_read_through_rubys_own_handler
    write("app.rb", "#{DROPPING}Fiddle::Pointer.new(8)[0]")
    lost = lost_blocks(json("leaks", kernel_core(*LAUNCHER, RUBY, "app.rb"), status: 1))

    assert_includes 49_500..50_000, lost.delete("app.rb:2")
    assert_empty lost.keys.grep(/app\.rb:[3-7]/)
  end

  def test_a_fork_has_its_parents_blocks_and_none_of_its_runs
    write("app.rb", <<~RUBY)
      $kept = Mwrap.tag("parent") { "x" * 5_000_000 }
      Process.wait(fork { Mwrap.tag("child") { $own = "y" * 3_000_000 }; #{DUMP_CORE} })
      File.rename(Dir["core*"].first, "child")
      #{DUMP_CORE}
    RUBY
    kernel_core(*LAUNCHER, RUBY, "-rmwrap", "app.rb")

    assert_equal %w[app.rb:1 app.rb:2], json("report", "child")["rows"].map { _1["location"] }.grep(/app/).first(2)
    assert_equal(["child"], json("spikes", "child")["rows"].map { _1["tag"] })
  end

  def test_a_ledger_that_lacks_blocks_leaves_the_scan_to_glibcs_heap
    write("late.rb", "require '#{ROOT}/lib/mwrap'; Mwrap.start\n#{DROPPING}#{DUMP_CORE}")
    cores = { /sampled/ => ruby_core(DROPPING, "--sample", "64k", name: "sampled"),
              /began late/ => kernel_core(RUBY, "-I#{ROOT}/lib", "late.rb") }

    cores.each do |reason, core|
      leaks = json("leaks", core, status: 1)

      assert_includes(49_500..50_000, lost_blocks(leaks).sum { |kind, count| kind.match?(/\A1,0[01]/) ? count : 0 })
      assert_match reason, leaks["notes"].join
      assert_match(/\A(app|late)\.rb:[23]\z/, json("report", core)["rows"].first["location"])
    end
    assert_refused(/tracking is sampled/, "leaks",
                   ruby_core(DROPPING, "--sample", "64k", env: { "LD_PRELOAD" => ALLOCATORS[:jemalloc] }))
  end

  private

  # A core has no RSS, so the one estimate is left out.
  def figures(source, by)
    json("report", source, "--by", by)["rows"].map { |row| row.except("nonresident_bytes") }
  end

  def spikes(source)
    json("spikes", source)["rows"].map { |row| row.except("seconds", "time") }
  end
end
