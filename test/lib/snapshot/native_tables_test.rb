# frozen_string_literal: true

require "test_helper"
require "mwrap"
require "mwrap/support/extension"

# The C loops over tables, on random and damaged ones. Each must agree with plain Ruby, or refuse.
class NativeTablesTest < MwrapTest
  Native = Mwrap.const_get(:Native)
  TRIALS = 2000
  ODD_NUMBERS = [0, 1, 7, 40, (2**31) - 1, 2**31, (2**32) - 1].freeze
  ADDENDS = [0, 1, 7, (2**62) - 1, 2**62, (2**64) - 1].freeze
  EDGES = (0..70).flat_map { |bits| [(2**bits) - 1, 2**bits, -(2**bits)] }.freeze

  def random = @random ||= Random.new(Integer(ENV.fetch("MWRAP_FUZZ_SEED", 1)))
  def pick(list) = list.sample(random: random)
  def trials(&) = Array.new(TRIALS, &)

  def test_any_bytes_are_unpacked_as_ruby_does_or_refused
    results = trials do
      bytes = Array.new(random.rand(40)) { pick([0, 0x7F, 0x80, 0x81, 0xFF, 0xFF, random.rand(256)]) }.pack("C*")
      numbers = Native.unpack_numbers("#{bytes}\x01".b, random.rand(50))
      too_long = "#{bytes}\x01".b.match?(/[\x80-\xFF]{10}|[\x82-\xFF][\x80-\xFF]{8}/n)

      assert_equal [too_long ? nil : "#{bytes}\x01".b.unpack("w*")], [numbers]
      numbers.nil?
    end

    assert_equal 2, results.uniq.size
  end

  def test_a_column_is_within_its_range_only_if_every_number_is
    results = trials do
      table = Array.new(random.rand(12)) { pick([0, 1, 2, 3, 3, 3, -1, 2**64, nil]) }
      first, width = Array.new(2) { random.rand(1..5) }
      expected = table.drop(first).each_slice(width).all? { |number, _| (0..3).cover?(number) }

      assert_equal expected, Native.within?(table, first, width, 0, 3)
      expected
    end

    assert_equal 2, results.uniq.size
  end

  def test_the_deepest_stack_is_found_unless_a_caller_is_out_of_order
    results = trials do
      callers = damage(random_callers, [*ODD_NUMBERS, -1, 2**64])
      expected = (1...callers.size).map { |node| path(callers, node)&.size }
      depth = Native.deepest_stack(callers.flat_map { [_1, 1] })

      assert_equal [expected.all? ? expected.max || 0 : nil], [depth]
      depth.nil?
    end

    assert_equal 2, results.uniq.size
  end

  def test_each_node_gets_the_numbers_of_all_its_callees
    trials do
      callers = random_callers
      numbers = callers.map { pick(ADDENDS) }
      paths = callers.each_index.map { |node| [*path(callers, node), 0] }
      expected = callers.each_index.map { |outer| paths.zip(numbers).sum { |all, own| all.include?(outer) ? own : 0 } }

      assert_equal expected, Native.add_to_callers(callers, numbers)
    end
  end

  def test_ages_are_added_up_by_site_from_the_minimum_age
    trials do
      records = Array.new(random.rand(9)) { [random.rand(3), *Array.new(3) { pick(ADDENDS) }] }
      min_age = pick(ADDENDS)
      old = Array.new(3) { |site| records.select { _1[0] == site && _1[1] >= min_age } }
      sums = [[0, 0, 0], [0, 0, 0]]
      Native.add_ages(records.flatten, min_age, *sums)

      assert_equal([2, 3].map { |column| old.map { |of_site| of_site.sum { _1[column] } } }, sums)
    end
  end

  def test_a_stack_is_appended_whole_or_not_at_all
    results = trials do
      texts, starts = random_texts
      callers = random_callers
      tables = [callers, callers.map { random.rand(starts.size - 1) }, starts].map { |table| damage(table) }
      assert_appended(random.rand(callers.size + 1), tables, texts, pick([true, false]))
    end

    assert_equal 2, results.uniq.size
  end

  def test_a_varint_has_the_low_64_bits
    EDGES.each do |number|
      assert_equal [9, *varint(number), 5], Native.append_varints("\t".b, [number, 5]).bytes
      assert_equal [9, *varint(300 * 8), *varint(number)], Native.append_field("\t".b, 300, number).bytes
    end
    assert_raises(TypeError) { Native.append_varints(+"", ["1"]) }
  end

  def test_a_field_of_bytes_has_their_length
    ["", "é", "\xFF" * 128, "x" * 20_000].each do |text|
      assert_equal [9, 26, *varint(text.bytesize), *text.bytes], Native.append_field("\t".b, 3, text).bytes
    end
    assert_raises(TypeError) { Native.append_field(+"", 3, nil) }
  end

  def test_figures_of_any_size_follow_their_labels
    EDGES.each do |number|
      assert_equal "é a=#{number},10", Native.append_figures(+"é ", ["a=", ","], [number, 10])
    end
    [[["a"], []], [["a"], ["1"]], [[1], [1]]].each do |labels, figures|
      assert_raises(TypeError) { Native.append_figures(+"", labels, figures) }
    end
  end

  private

  def varint(number) = (number % (2**64)).digits(128).then { |*more, last| [*more.map { _1 + 128 }, last] }
  def random_callers = [0, *(1..random.rand(12)).map { |node| random.rand(node) }]

  def random_texts
    texts = +""
    [texts, [0, *Array.new(4) { |frame| (texts << (frame.to_s * random.rand(300)) << ";").size }]]
  end

  def damage(table, numbers = ODD_NUMBERS)
    case random.rand(6)
    when 0 then table.take(random.rand(table.size))
    when 1 then table.dup.tap { |copy| copy[random.rand(copy.size)] = pick(numbers) }
    else table
    end
  end

  # The nodes from this one outwards, or nil.
  def path(callers, node)
    return [] if node.zero?

    path(callers, callers[node])&.unshift(node) if (0...node).cover?(callers[node])
  end

  def frame_texts(node, (callers, frames, starts), texts)
    path(callers, node)&.map do |step|
      first, last = starts[frames[step] || starts.size, 2]
      break unless last&.between?(first, texts.size)

      texts[first...last]
    end
  end

  def assert_appended(node, tables, texts, reversed)
    nodes = 0...tables.first.size
    parts = (frame_texts(node, tables, texts) if nodes.cover?(node) && nodes.all? { frame_texts(_1, tables, texts) })
    text = +"start "
    append = -> { Native::StackTable.new(*tables, texts, 1).append(text, node, reversed) }
    parts ? append.call : assert_raises(IndexError, &append)

    assert_equal "start #{(reversed ? parts.to_a.reverse : parts.to_a).join.chop}", text
    parts ? :appended : :refused
  end
end
