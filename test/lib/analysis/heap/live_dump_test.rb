# frozen_string_literal: true

require "test_helper"
require "support/listening"
require "zlib"

class HeapLiveDumpTest < MwrapTest
  include Listening

  SHOP = <<~RUBY
    class Order; end
    class Garbage; end
    class Shop; BACKLOG = [Order.new]; @registry = {}; @@all = []; end
    def closure(kept) = -> { kept }
    $hook = closure([])
    ready = Queue.new
    Thread.new { Thread.current[:job] = []; [+"on a stack"].each { ready << 1 and sleep } }
    ready.pop
    Thread.new { 1000.times { Garbage.new } }.join
  RUBY
  NAMES = ["Shop::BACKLOG", "Shop@registry", "Shop@@all", "$hook", "Thread.current[:job]",
           "kept (captured by the block at app.rb:%d)"].freeze

  def test_a_dump_is_private_and_whole_and_has_names_and_other_threads
    observe("#{SHOP}Mwrap::Heap.dump('a.json'); Mwrap::Heap.dump('a.json.gz'); report 1",
            env: { "LD_PRELOAD" => nil }, flags: ["-I#{ROOT}/lib"])

    assert_shop File.read("#{folder}/a.json"), line: 4
    assert_shop Zlib.gunzip(File.binread("#{folder}/a.json.gz")), line: 4
    assert_equal([0o600] * 2, Dir["#{folder}/a.json*"].map { |path| File.stat(path).mode & 0o777 })
    assert_equal %w[a.json a.json.gz app.rb], Dir.children(folder).sort
  end

  def test_old_copies_of_a_reloaded_class_have_one_path_from_their_holder
    observe(<<~RUBY)
      class Rate; end
      module Shop; class Till; RATE = Rate.new; end; private_constant :Till; end
      class Mailer; @rate = Rate.new; end
      FIRST = Object.send(:remove_const, :Mailer).tap { Object.const_set(:Mailer, Class.new) }.new
      OLD = Array.new(9) do
        eval("class Order; RATE = Rate.new; rate = Rate.new; define_method(:rate) { rate }; end", TOPLEVEL_BINDING.dup)
        Object.send(:remove_const, :Order)
      end
      Mwrap::Heap.dump("a.json")
      report 1
    RUBY
    paths = heap_paths("Rate").map { |count, path| [count, path.first(2)] }
    old, others = paths.partition { |_, path| path == ["OLD (Array)", "class Order (in no constant)"] }

    assert_equal [9, 9], old.map(&:first)
    assert_equal [[1, ["Mailer@rate (Rate)"]], [1, ["Shop::Till::RATE (Rate)"]]], others.sort
  end

  def test_a_path_names_the_instance_variable_of_a_large_collection_that_it_goes_through
    observe(<<~RUBY)
      class Entry; end
      class Reader; def initialize(rows) = @rows = rows; end
      class App; def initialize = (@audit = Array.new(90) { "a" * 90_000 }; @few = [Entry.new]; @many = Array.new(40) { Entry.new }); end
      APP = App.new
      SHARED = [Array.new(40) { "s" * 90_000 }].then { |list| list << Array.new(500) { Reader.new(list[0]) } }
      report Mwrap::Heap.dump("a.json")
    RUBY
    largest = JSON.parse(heap("top", "a.json", "--format=json").out)["rows"].first(2).map { _1["path"] }

    assert_equal [["APP (App)", "@audit (Array)"], ["SHARED (Array)", "Array"]], largest
    assert_equal [[41, ["APP (App)", "Array", "Entry"]]], heap_paths("Entry")
    assert_equal 1, File.binread("#{folder}/a.json").scan("Reader@rows").size
  end

  def test_a_fibers_variable_does_not_hide_a_better_holder
    observe(<<~RUBY)
      class Entry; end
      class Shop; attr_accessor :orders; end
      Fiber.attr_accessor :own, :cache, :orders, :rows
      def entries(count) = Array.new(count) { Entry.new }
      CACHE, SHOP, $fiber = entries(41), Shop.new, Fiber.new {}
      $fiber.own, $fiber.cache, $fiber.orders = entries(42), CACHE, SHOP.orders = entries(43)
      DONE = Array.new(10) { Fiber.new { Fiber.current.rows = entries(40); nil }.tap(&:resume) }
      report Mwrap::Heap.dump("a.json")
    RUBY

    assert_equal({ 400 => "DONE (Array)", 43 => "SHOP (Shop)", 42 => "Fiber@own (Array)", 41 => "CACHE (Array)" },
                 heap_paths("Entry").to_h.transform_values(&:first))
  end

  def test_shapes_are_left_out_only_if_they_are_deep
    shapes = observe(<<~RUBY)
      def shapes? = Thread.new { Mwrap::Heap.dump("a.json") }.join && File.read("a.json").include?('"type":"SHAPE"')
      usual = shapes?
      $memo = Object.new.tap { |memo| 60_000.times { memo.instance_variable_set("@v\#{_1}", 1) } }
      report usual, shapes?
    RUBY

    assert_equal [RUBY_VERSION >= "3.2", false], shapes
  end

  # With M:N threads, the timer thread holds its lock at 7% to 33% of these dumps.
  def test_a_dump_succeeds_whatever_rubys_timer_thread_was_doing
    assert_equal [nil], observe(<<~RUBY, env: { "RUBY_MN_THREADS" => "1" })
      3.times { Thread.new { loop { sleep 0.001 } } }
      report Array.new(40) { sleep(0.01) && (Mwrap::Heap.dump("heap.json") && nil rescue $!.message) }.uniq
    RUBY
  end

  def test_the_program_notices_nothing_of_the_fork
    write("app.rb", <<~RUBY)
      require "mwrap"
      def note(word) = File.write("log", "\#{word} \#{File.readlink("/proc/self")}\\n", mode: "a")
      def finalizer = proc { note("finalizer") }
      Process.singleton_class.prepend(Module.new { def _fork = note("fork") && super })
      at_exit { note("exit") }
      trap("CHLD") { note("child") }
      Thread.new { loop { (Process.wait(-1, Process::WNOHANG) and note("reaped")) rescue sleep 0.001 } }
      Thread.new { loop { 1000.times { Thread.pass } } }
      GC.disable
      20.times { ObjectSpace.define_finalizer(Object.new, finalizer) }
      print "buffered"
      2.times { Mwrap::Heap.dump("a.json") }
      note("done")
    RUBY
    result = succeed(*LAUNCHER, RUBY, "app.rb", env: { "MWRAP" => "sockets:#{folder}" })

    assert_equal ["buffered", ""], [result.out, result.err]
    assert_equal({ "done #{result.pid}" => 1, "exit #{result.pid}" => 1, "finalizer #{result.pid}" => 20 },
                 File.readlines("#{folder}/log", chomp: true).tally)
    assert_empty socket_files
  end

  def test_a_failure_is_said_and_leaves_the_old_file
    missing, full = observe(<<~RUBY)
      def failure(path) = Mwrap::Heap.dump(path) rescue $!.message
      File.write("a.json", "old")
      Process.setrlimit(:FSIZE, 100_000)
      report failure("no/a.json"), failure("a.json")
    RUBY

    assert_equal "cannot write to no/a.json: No such file or directory.", missing
    assert_match(/\Athe heap dump failed: File too large/, full)
    assert_equal [%w[a.json app.rb], "old"], [Dir.children(folder).sort, File.read("#{folder}/a.json")]
  end

  def test_an_idle_process_that_never_required_mwrap_is_dumped_and_traced
    listening("#{SHOP}puts\nwhile gets do ($made ||= []) << Order.new; p defined?(Mwrap) end") do |pid, pipe|
      assert_shop heap("dump", pid, "-o", "-").out, line: 5
      %w[on off].zip([[12], []]) do |switch, lines|
        heap("trace", pid, switch)
        pipe.puts

        assert_equal "nil\n", pipe.gets
        heap("dump", pid, "-o", "a.json")

        assert_equal(lines, orders(File.read("#{folder}/a.json")).filter_map { |order| order["line"] })
      end
      assert_equal [1, ""], [socket_files.size, File.read("#{folder}/err")]
    end
  end

  def test_tracing_from_launch_and_a_client_that_hangs_up
    listening("#{SHOP}puts; sleep", "--trace-objects") do |pid|
      connect(pid).tap { |socket| socket.puts("heap dump") || socket.gets }.close

      assert_equal([4], orders(heap("dump", pid, "-o", "-").out).map { |order| order["line"] })
      assert_empty File.read("#{folder}/err")
    end
  end

  def test_the_fork_holds_none_of_the_programs_descriptors
    listening("puts; gets; STDOUT.reopen(File::NULL); sleep") do |pid, pipe|
      stalled = connect(pid).tap { |socket| socket.puts("heap dump") }

      assert_equal "ok stream\n", stalled.gets
      pipe.puts

      assert_empty pipe.read
      assert_match(/"part":"end"/, stalled.read.b.lines.last)
    end
  end

  def test_bad_arguments_get_one_line
    [%w[dump], %w[dump 1], %w[dump x -o a], %w[trace 1], %w[trace 1 up]].each do |words|
      result = mwrap("heap", *words)

      assert_equal [2, 1], [result.status.exitstatus, result.err.lines.size], result
    end
  end

  private

  def heap(*words) = succeed(*LAUNCHER, "heap", *words.map(&:to_s), env: { "MWRAP" => "sockets:#{folder}" })

  def heap_paths(name)
    JSON.parse(heap("why", "a.json", name, "--format=json").out)["rows"].map { _1.values_at("count", "path") }
  end

  def records(text, pattern) = text.b.lines.grep(pattern).map { |line| JSON.parse(line) }

  def orders(text, name = "Order")
    records(text, /"class":"#{records(text, /"type":"CLASS".*"name":"#{name}"/).first["address"]}"/)
      .select { |record| record["type"] == "OBJECT" }
  end

  def assert_shop(text, line:)
    assert_equal(%w[MWRAP MWRAP], text.b.lines.values_at(0, -1).map { |one| JSON.parse(one)["type"] })
    names = records(text, /\A\{"type":"NAME"/).to_h { |record| record.values_at("name", "object") }

    assert_empty NAMES.map { |name| name.sub("%d", line.to_s) } - names.keys
    assert_equal orders(text).map { |order| order["address"] },
                 records(text, /\A\{"address":"#{names["Shop::BACKLOG"]}"/).first["references"]
    assert_operator orders(text, "Garbage").size, :<, 10
    assert_operator records(text, /"value":"on a stack"/).size, :>=, 2
  end
end
