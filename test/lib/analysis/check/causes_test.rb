# frozen_string_literal: true

require "support/late_start"

# One cause is one finding, at the application's line.
class CheckCausesTest < MwrapTest
  include LateHelper

  BUS = <<~RUBY
    eval(<<~GEM, binding, "/gems/bus-1.0/bus.rb")
      module Bus
        @listeners = []
        def self.listen(&block) = @listeners << block
        def self.body = "b" * 3000
        def self.headers = Array.new(20) { Object.new }
        def self.lose = Fiddle.malloc(5000) && nil
      end
    GEM
    def handle(body = Bus.body, headers = Bus.headers)
      Bus.listen { [body, headers] } # listens
    end
    def places(**options, &block) = Mwrap.check(iterations: 2000, **options, &block).then { [_1.leaks.map(&:to_h), _1.allowed.map(&:location)] }
  RUBY

  def test_a_subscriber_is_one_leak_at_its_block
    leaks, _, line = observe("#{BUS}report(*places { handle }, marked('listens'))")

    assert_equal([[line, "Bus@listeners"]], leaks.map { [_1[:location], _1[:held_by].first] })
    assert_includes leaks[0][:parts].map { _1[:stack].first }, "/gems/bus-1.0/bus.rb:4"
    assert_in_epsilon 4200, leaks[0][:bytes_per_iteration], 0.15
  end

  def test_a_gems_line_is_one_leak_though_it_has_several_stacks_and_none_has_a_line_of_the_application
    assert_equal ["/gems/bus-1.0/lose.rb:1"], late(<<~RUBY)
      require "fiddle"
      call = eval(<<~GEM, binding, "/gems/bus-1.0/lose.rb")
        def lose = Fiddle.malloc(5000) && nil
        proc { lose || [1].each { lose } }
      GEM
      report Mwrap.check(iterations: 400, &call).leaks.map(&:location)
    RUBY
  end

  def test_objects_of_one_line_of_a_gem_do_not_join_the_leaks_of_two_holders
    leaks, line = observe(<<~RUBY)
      eval(<<~GEM, binding, "/gems/bus-1.0/lists.rb")
        A, B, LISTS = Class.new, Class.new, { a: [], b: [] }
        def make(type) = type.new
        def add_a(text) = LISTS[:a] << [text, make(A)]
        def add_b(text) = LISTS[:b] << [text, make(B)]
      GEM
      result = Mwrap.check(iterations: 2000, allow: marked("known")) do
        add_a("k" * 9000) # known
        add_b("n" * 2000) # other
      end
      report result.leaks.map(&:location), marked("other")
    RUBY

    assert_includes leaks, line
  end

  def test_a_note_has_what_a_line_leaks_through_stacks_that_are_too_rare_to_judge
    found, notes = late(<<~RUBY)
      KEPT = []
      def keep(depth) = depth.zero? ? KEPT << ("x" * 5000) : keep(depth - 1)
      random = Random.new(1)
      result = Mwrap.check(iterations: 1000) { keep(random.rand(2).zero? ? 0 : random.rand(900)) }
      report (result.leaks + result.undecided).sum(&:bytes_per_iteration), result.notes.join
    RUBY

    assert_in_epsilon 5050, found + (notes[/The same lines gain about ([\d.]+) kB more/, 1].to_f * 1000), 0.1
  end

  def test_a_note_says_that_a_table_fills_which_had_no_need_to_grow
    filling, steady = observe(<<~RUBY)
      SEEN = Array.new(1_100_000) { [_1, true] }.to_h
      report([1, 0].map { |step| Mwrap.check(iterations: 200_000) { SEEN[(SEEN.size - 1) + step] = true }.notes.join })
    RUBY

    assert_match(/table fills by 2\d B an iteration/, filling)
    refute_match(/table fills/, steady)
  end

  def test_allowing_one_stack_of_a_line_does_not_pass_its_rare_stacks
    one, all = observe(<<~RUBY)
      def lose(depth, size) = depth.zero? ? Fiddle.malloc(size) : lose(depth - 1, size)
      def known(calls) = lose(0, 100) && lose(calls, 20_000)
      report([5000, nil].map do |size|
        calls = 0
        Mwrap.check(iterations: 300, allow: "known") { known(calls += 1) && size && lose(calls, size) }.then { [_1.clean?, _1.doubt] }
      end)
    RUBY

    assert_match(/\Aapp.rb:1 also grows through rare stacks that are not allowed/, one.last)
    assert_equal [false, [true, nil]], [one.first, all]
  end

  def test_allowing_a_class_passes_the_rare_stacks_of_its_line
    assert_equal [true, 1], observe(<<~RUBY)
      KEPT, calls = Array.new(301), 0
      def keep(at, depth) = depth.zero? ? KEPT[at] = "x" * 5000 : keep(at, depth - 1)
      result = Mwrap.check(iterations: 300, allow: /\\AString\\z/) { keep(calls += 1, calls % 4 == 0 ? calls : 0) }
      report result.clean?, result.notes.grep(/too rare/).size
    RUBY
  end

  def test_allowing_a_class_passes_the_collection_that_holds_it_and_no_other
    assert_equal [[], [], ["LOG"], ["ALL"], ["NESTED"]], observe(<<~RUBY)
      Known, LIST, TABLE, OTHER, LOG, ALL = Class.new, [], {}, [], +"", []
      NESTED = { log: +"" }
      def holders(&) = Mwrap.check(iterations: 3000, allow: "Known", &).leaks.map { _1.held_by.first }
      report [holders { LIST << Known.new }, holders { TABLE[TABLE.size] = Known.new },
              holders { OTHER << Known.new && LOG.concat("a line of thirty characters...") },
              holders { ALL.push(Known.new, *1..100) },
              holders { (NESTED[NESTED.size] = Known.new) && NESTED[:log].concat("x" * 40) }]
    RUBY
  end

  def test_each_caller_of_one_line_has_its_own_holder
    holders = late(<<~RUBY)
      A, B = Array.new(2) { [] }
      def text(size) = "x" * size
      result = Mwrap.check(iterations: 1000) do
        3.times { A << text(5000) }
        B << text(1000)
      end
      report result.leaks.map { [_1.held_by.first, _1.bytes_per_iteration.round(-3)] }
    RUBY

    assert_equal [["A", 15_000], ["B", 1000]], holders
  end

  def test_beside_very_many_trace_points_only_blocks_have_a_line
    assert_equal ["(Proc objects)", "(TracePoint objects)", "app.rb:1"], late(<<~RUBY).uniq.sort
      report Mwrap.check(iterations: 12_000) { TracePoint.new(:class) { next }.enable }.leaks.map(&:location)
    RUBY
  end

  def test_each_at_exit_handler_is_one_leak
    leaks, = observe(<<~RUBY)
      #{BUS}def one(text = Bus.body) = at_exit { text }
      def other(list = Bus.headers) = at_exit { list }
      report places { one && other }.first.map { _1[:location] }, 0
    RUBY

    assert_equal %w[app.rb:14 app.rb:15], leaks.sort
  end

  def test_allowing_a_part_hides_only_that_and_allowing_the_line_hides_all
    part, whole, line = observe(<<~RUBY)
      #{BUS}report places(allow: "Bus.body") { handle }, places(allow: marked("listens")) { handle }, marked("listens")
    RUBY

    assert_equal [[line], 1], [part[0].map { _1[:location] }, part[1].size]
    assert_operator part[0][0][:bytes_per_iteration], :<, 2000
    assert_equal [[], [line]], whole
  end

  def test_lost_and_growing_stay_apart_and_lead_with_the_applications_line
    leaks, = observe("#{BUS}report(*places { Bus.lose || ($kept ||= []) << Bus.body })")

    assert_equal([%w[lost app.rb:14], %w[growing app.rb:14]], leaks.map { _1.values_at(:verdict, :location) })
  end

  def test_c_memory_has_a_holder_even_without_the_launcher
    leaks, = late(<<~RUBY)
      require "openssl"
      NUMBERS = Array.new(3000) { OpenSSL::BN.new(1) }
      $at = -1
      report Mwrap.check(iterations: 2000) { NUMBERS[($at += 1) % 3000].set_bit!(80_000) }.found.map(&:held_by), 0
    RUBY

    assert_equal ["NUMBERS"], leaks.map(&:first)
  end
end
