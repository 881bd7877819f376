# frozen_string_literal: true

require "test_helper"

class HeapLiveWhyTest < MwrapTest
  def test_each_kind_of_holder_is_named
    assert_equal <<~TEXT.lines(chomp: true), why(<<~RUBY)
      $cache
      $list → Array[1]
      Shop::BACKLOG → Array[1] → Order@lines
      Shop::PRICES → Hash[:tea] → Hash["green"]
      Shop::PRICES → a key of Hash
      Shop::SECRET → Array[0]
      Shop@registry → Array[0]
      Shop@@all → Array[0]
      $point → Point#y
      $hook → kept (captured by the block at app.rb:11)
      Shop@subscribers → Array[0] → kept (captured by the block at app.rb:11)
      a method or ancestor of Shop → kept (captured by the block at app.rb:11)
      Thread.current[:store] → Array[0]
      Thread.current.thread_variable_get(:store)
      Thread.current[:job] (in the thread worker)
      main@seen
      Shop.singleton_class@cache
      Fiber@context → Array[0]
      Shop
    TEXT
      class Order; attr_accessor :lines; end
      Point = Struct.new(:x, :y)
      class Shop
        BACKLOG = [1, Order.new]
        PRICES = { tea: {} }
        SECRET = []
        private_constant :SECRET
        def self.keep(one, other, secret) = (@registry = [one]; @@all = [other]; SECRET << secret)
        def self.subscribe(block) = @subscribers = [block]
      end
      def closure(kept) = -> { kept }
      all = Array.new(18) { Object.new } << Shop
      $cache, $list, Shop::BACKLOG[1].lines = all[0], [nil, all[1]], all[2]
      Shop::PRICES[:tea]["green"] = all[3]
      Shop::PRICES[all[4]] = 1
      Shop.keep(all[6], all[7], all[5])
      $point, $hook = Point.new(1, all[8]), closure(all[9])
      Shop.subscribe(closure(all[10]))
      Shop.define_method(:total, &closure(all[11]))
      Thread.current[:store] = [all[12]]
      Thread.current.thread_variable_set(:store, all[13])
      def worker = Thread.new { sleep }.tap { |thread| thread.name = "worker" }
      worker[:job] = all[14]
      @seen = all[15]
      Shop.singleton_class.instance_variable_set(:@cache, all[16])
      Fiber.current.instance_variable_set(:@context, [all[17]])
      report(all.map { |object| Mwrap::Heap.why(object).to_s })
    RUBY
  end

  def test_an_object_with_too_many_variables_for_rubys_stack_is_still_a_holder
    assert_equal ["$memo", "Object@... (one of very many variables)"], why(<<~RUBY)
      $memo = Object.new
      60_000.times { $memo.instance_variable_set("@v\#{_1}", +"value") }
      report Thread.new { Mwrap::Heap.why($memo.instance_variable_get(:@v7)).steps }.value
    RUBY
  end

  def test_the_caller_a_stack_and_the_vm_are_holders_of_last_resort
    chains = why(<<~RUBY)
      def fresh = Mwrap::Heap.why(Object.new)
      def parked
        given = Queue.new
        Thread.new { [Object.new].each { |job| given << job.__id__ and sleep } }.name = "parked"
        id = given.pop
        Mwrap::Heap.why(ObjectSpace.each_object(Object).find { |one| one.instance_of?(Object) && one.__id__ == id })
      end
      def last = proc {}.tap { |handler| at_exit(&handler) }
      mine = Object.new
      chains = [fresh, Mwrap::Heap.why(mine), Mwrap::Heap.why(7), parked, Mwrap::Heap.why(last)]
      report(chains.map { |chain| [chain.root, chain.steps.first] })
    RUBY

    assert_equal [[:caller, "only the caller's own stack"],
                  [:caller, "only mine (a local variable of the main script)"],
                  [:none, "nothing: it is an immediate value, and takes no memory of its own"],
                  [:thread, "the stack of the thread parked"], [:vm, "an at_exit handler"]], chains
  end

  def test_it_runs_none_of_the_programs_code_and_says_nothing
    assert_equal ["Rude::OLD", "Hash[#<Rude>]", "Bare@inner", "Rude@inner"], why(<<~RUBY, flags: ["-w"])
      require "English"
      class Bare < BasicObject; def initialize(inner) = @inner = inner; end
      class Rude
        def initialize(inner) = @inner = inner
        autoload :Missing, "/no/such/file"
        target = Bare.new(1)
        OLD = {}.compare_by_identity.tap { |hash| hash[new(nil)] = Bare.new(new(target)) }
        deprecate_constant :OLD
        %i[inspect to_s hash == equal? class is_a? respond_to? instance_variables].each { |name| define_method(name) { |*| exit! 3 } }
        %i[name to_s inspect constants const_get const_missing == hash].each { |name| define_singleton_method(name) { |*| exit! 4 } }
        report Mwrap::Heap.why(target).to_a
      end
    RUBY
  end

  def test_a_removed_class_is_held_by_what_still_refers_to_it
    assert_equal "$old → Array[0] → the class of Page", why(<<~RUBY)
      def build = Object.const_set(:Page, Class.new).tap { |page| $old = [page.new] }
      page = build
      Object.send(:remove_const, :Page)
      report Mwrap::Heap.why(page).to_s
    RUBY
  end

  def test_a_deep_list_is_summed_up_and_nothing_is_retained
    text, size, left = why(<<~RUBY)
      class Link; def initialize(rest) = @rest = rest; end
      def ask
        last = Object.new
        $head = 200_000.times.inject(last) { |rest, _| Link.new(rest) }
        Mwrap::Heap.why(last).tap { $head = nil }
      end
      chain = Thread.new { ask }.value
      3.times { GC.start }
      report chain.to_s, chain.steps.size, ObjectSpace.each_object(Link).count
    RUBY

    assert_equal ["$head → Link@rest (200000 times)", 200_001, 0], [text, size, left]
  end

  private

  def why(source, flags: []) = observe(source, env: { "LD_PRELOAD" => nil }, flags: ["-I#{ROOT}/lib", *flags])
end
