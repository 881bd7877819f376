# frozen_string_literal: true

require "test_helper"

class CheckHoldersTest < MwrapTest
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
    holders = observe(<<~RUBY, env: { "LD_PRELOAD" => nil }, flags: ["-I#{ROOT}/lib", "-ropenssl"])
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
end
