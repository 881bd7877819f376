# frozen_string_literal: true

require "support/late_start"

class CheckHoldersTest < MwrapTest
  include LateHelper

  HOLDERS = {
    "global" => "$orders → Array[N]", "constant" => "Shop::PAGES → Hash[N]", "class" => "Shop@registry → Array[N]",
    "closure" => "$remember → kept (captured by the block at app.rb:N) → Array[N]",
    "thread" => "Thread.current[:log] → Array[N]", "subscriber" => "Shop::BUS → Bus@subscribers → Array[N]",
    "buffer" => "Shop::TEXT", "local" => "visits (captured by the block at app.rb:N) → Array[N]"
  }.freeze

  def test_the_holder_of_each_growing_leak_is_named
    leaks, text, lines = observe(<<~RUBY)
      Order, Entry, Visit, Memo, Line = Array.new(5) { Class.new }
      class Bus; def subscribe(&block) = (@subscribers ||= []) << block; end
      class Shop
        PAGES, BUS, TEXT, OLD = {}, Bus.new, +"", Array.new(5000) { Order.new }
        def self.register(entry) = (@registry ||= []) << entry
      end
      def closure(kept = []) = ->(memo) { kept << memo }
      def subscribe = Shop::BUS.subscribe { 1 } # subscriber
      $orders, $remember, Thread.current[:log] = [], closure, []
      def check(calls = 0, visits = [])
        Mwrap.check(iterations: 3000) do
          $orders << ($last = Order.new) # global
          Shop::PAGES[calls += 1] = "x" * 2000 # constant
          Shop.register(Entry.new) # class
          $remember.call(Memo.new) # closure
          Thread.current[:log] << Line.new # thread
          subscribe
          Shop::TEXT << "0123456789012345678901234567890123456789" # buffer
          visits << Visit.new # local
        end
      end
      result = check
      report result.to_h[:leaks], result.to_s, #{HOLDERS.keys}.to_h { [_1, marked(_1)] }
    RUBY

    HOLDERS.each do |mark, holder|
      chains = leaks.filter_map { |leak| leak[:held_by]&.join(" → ") if leak[:stack].include?(lines[mark]) }

      assert_includes chains.map { |chain| chain.gsub(/\d+/, "N") }, holder, text
    end
    assert_match(/^    held by Shop::PAGES → Hash\[\d+\]$/, text)
  end

  def test_without_the_launcher_no_extension_is_said_to_hold_one_of_rubys_tables
    holders = late(<<~RUBY, flags: ["-ropenssl"])
      $kept = []
      # One of these points to the thread's struct, and so leads to the VM, as a stale pointer may.
      POINTERS = Fiddle::Pointer.new(Fiddle.dlwrap(Thread.current))[24, 16].unpack("Q2").map { Fiddle::Pointer.new(_1) }
      result = Mwrap.check(iterations: 20_000) do
        $kept << Object.new
        $kept.last.object_id
      end
      report result.leaks.flat_map { [_1, *_1.parts] }.filter_map { _1.held_by&.first }.uniq
    RUBY

    assert_equal ["$kept"], holders
  end

  # Up to Ruby 3.4, a Hash's instance variables are in a block that only one of Ruby's tables points to.
  def test_no_extension_is_said_to_hold_the_many_blocks_that_ruby_made
    { observe: "@parent = 1", late: "instance_variable_set(:@parent, 1)" }.each do |runner, setting|
      holders = holders_beside_stale_pointers("class Item < Hash; def initialize = #{setting}; end", runner)

      assert_equal ["$kept"], holders, [runner, setting].inspect
    end
  end

  def test_without_the_launcher_no_extension_is_said_to_hold_a_table_of_rubys_that_it_fills
    assert_equal ["$kept"], holders_beside_stale_pointers(<<~RUBY, :late)
      OBJECT_ID = Fiddle::Function.new(Fiddle::Handle::DEFAULT["rb_obj_id"], [Fiddle::TYPE_LONG], Fiddle::TYPE_LONG, need_gvl: true)
      class Item; def initialize = OBJECT_ID.call(Fiddle.dlwrap(self)); end
    RUBY
  end

  # glibc keeps each value that a variable has had. The last leak has two parts, and the smaller has a holder.
  def test_without_the_launcher_only_blocks_with_no_holder_are_said_to_be_perhaps_lost
    notes = late(<<~RUBY)
      $kept, $text, calls, buffer = [], +"", 0, 0
      eval('def set(value) = ENV["COUNT"] = value', binding, File.join(RbConfig::CONFIG["rubylibdir"], "setting.rb"))
      blocks = [-> { $kept << "x" * 900 }, -> { buffer = Fiddle.realloc(buffer, 900 * calls += 1) },
                -> { $text << set((calls += 1).to_s * 200)[0, 200] }]
      report(blocks.map { Mwrap.check(iterations: 2000, &_1) }.map { [_1.leaks.map(&:verdict), _1.notes.grep(/may be lost/).size] })
    RUBY

    assert_equal [[[:growing], 0], [[:growing], 0], [[:growing], 1]], notes
  end

  def test_the_holder_of_a_growing_buffer_is_not_that_of_the_small_blocks_of_its_line
    holders = observe(<<~RUBY)
      $text, $small = +"", []
      def append(text, size) = text << ("x" * size)
      50.times { $small << append(+"", 1000) }
      report Mwrap.check(iterations: 2000) { append($text, 900) }.leaks.map(&:held_by)
    RUBY

    assert_equal [["$text"]], holders
  end

  def test_one_object_that_gains_many_blocks_outweighs_a_few_others_of_its_line
    holders = observe(<<~RUBY)
      require "openssl"
      NAME, FEW = OpenSSL::X509::Name.new, []
      result = Mwrap.check(iterations: 5000) { NAME.add_entry("CN", "n" * 60) && FEW.size < 6 && (FEW << ("f" * 5000)) }
      report result.leaks.map(&:held_by)
    RUBY

    assert_equal [["NAME"]], holders
  end

  def test_what_a_line_made_before_the_check_does_not_outweigh_its_leak
    holders = observe(<<~RUBY)
      require "openssl"
      def add(name) = name.add_entry("CN", "n" * 60)
      GROWING, FIXED = [4, 3].map { |count| Array.new(count) { OpenSSL::X509::Name.new } }
      FIXED.each { |name| 3000.times { add(name) } }
      report Mwrap.check(iterations: 3000) { add(GROWING.rotate!.first) }.leaks.map { _1.held_by.first }
    RUBY

    assert_equal ["GROWING"], holders
  end

  def test_growing_buffers_are_not_outweighed_by_a_far_larger_one_of_their_line
    holders = observe(<<~RUBY)
      def append(text, size) = text << ("x" * size)
      $page, $logs = append(+"", 30_000_000), Array.new(10) { +"" }
      report Mwrap.check(iterations: 2000) { $logs.each { append(_1, 90) } }.leaks.map { _1.held_by.first }
    RUBY

    assert_equal ["$logs"], holders
  end

  # Each call is in a file of its own, so only the whole process is seen to grow.
  def test_a_leak_of_many_lines_is_not_outweighed_by_the_rest_of_the_process
    holders = observe(<<~'RUBY')
      $pages, $kept = Array.new(1000) { "x" * 5000 }, []
      result = Mwrap.check(iterations: 200) { eval('$kept << "x" * 5000', nil, "view#{$kept.size}.rb") }
      report result.leaks.select { _1.blocks_per_iteration.positive? }.map { _1.held_by&.first }
    RUBY

    assert_equal ["$kept"], holders
  end

  def test_a_leak_of_many_stacks_is_not_outweighed_by_what_their_line_made_before
    holders = observe(<<~RUBY)
      def fill(text, depth) = depth.zero? ? text << ("x" * 5000) : fill(text, depth - 1)
      $pages, $kept, calls = Array.new(5000) { fill(+"", 0) }, Array.new(101) { +"" }, 0
      report Mwrap.check(iterations: 100) { fill($kept[calls += 1], calls) }.leaks.map { _1.held_by&.first }
    RUBY

    assert_equal ["$kept"], holders
  end

  # Its allocator runs under Class#new.
  def test_an_extensions_objects_hold_what_they_were_made_with
    holders = observe(<<~RUBY)
      require "openssl"
      $one, $other = Array.new(2) { Array.new(3000) }
      calls = 0
      result = Mwrap.check(iterations: 2000) do
        $one[calls += 1] = OpenSSL::X509::Certificate.new
        $other[calls] = OpenSSL::X509::Certificate.new
      end
      report result.leaks.map { _1.held_by&.first }
    RUBY

    assert_equal %w[$one $other], holders.sort_by(&:to_s)
  end

  private

  # Leaks the Item that the source defines, while an extension's object points to each place where a block may be.
  def holders_beside_stale_pointers(source, runner)
    send(runner, <<~RUBY, env: { "MALLOC_MMAP_MAX_" => "0" })
      #{source}
      heap = File.read("/proc/self/maps")[/^\\h+(?=-.*\\[heap\\])/].hex
      STALE = Fiddle::Pointer.new(Fiddle.malloc(32 << 20))
      4096.times { |page| STALE[page * 8192, 8192] = Array.new(1024) { heap + ((page * 1024) + _1) * 16 }.pack("Q*") }
      $kept = []
      result = Mwrap.check(iterations: 8000) { $kept << Item.new }
      report result.leaks.flat_map { [_1, *_1.parts] }.filter_map { _1.held_by&.first }.uniq
    RUBY
  end
end
