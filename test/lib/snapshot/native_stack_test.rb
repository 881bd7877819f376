# frozen_string_literal: true

require "lib/report_helper"

# Stacks are written innermost first, a letter a frame: Ruby, extension, libc, mwrap, JIT, the program.
class NativeStackTest < ReportTest
  OBJECTS = { "r" => SnapshotBuilder::INTERPRETER, "e" => "/none/e.so", "c" => "/none/libc.so.6",
              "m" => "/none/mwrap.so", "j" => nil, "p" => "ruby" }.freeze

  def test_an_extensions_frames_are_kept_and_dispatch_is_not
    { "eerrrreerrrpccp" => [0, 1], "rrreerrrpc" => [3, 4], "cermerrre" => [0, 1, 4], "ecerjj" => [0, 1, 2],
      "errpc" => [0], "rrrrrrpccp" => [0] }.each do |letters, kept|
      assert_equal kept, positions(letters) { |builder| [builder.extension_method("X.y")] }, letters
    end
  end

  def test_an_extension_further_out_is_not_the_cause_of_rubys_own_allocation
    { "rrrrrrreerrr" => [0], "ccrrrrre" => [0, 1, 2] }.each do |letters, kept|
      assert_equal kept, positions(letters) { |builder| [builder.core_method("String#*")] }, letters
    end
  end

  def test_with_no_ruby_stack_only_a_near_extension_is_kept
    assert_equal [2], positions("rrerrrr") { nil }
    assert_equal [0], positions("rrrrrrrrerrr") { nil }
  end

  def test_a_native_thread_is_whole_and_named
    taken = snapshot do |builder|
      frames = frames(builder, "ceecc")
      builder.site(frames.last, 1, native: frames, thread: "io")
    end

    assert_equal %w[libc.so.6+0x0 e.so+0x1 e.so+0x2 libc.so.6+0x3 libc.so.6+0x4] << "(thread io)",
                 taken.rows(by: :stack).first.stack
    assert_equal({ "e.so+0x1" => 1 }, live(taken, by: :native))
  end

  private

  def frames(builder, letters)
    letters.chars.map.with_index { |letter, position| builder.native(OBJECTS[letter], position) }.reverse
  end

  def positions(letters)
    taken = snapshot do |builder|
      builder.site(builder.line("a.rb", 1), 1, ruby: yield(builder), native: frames(builder, letters))
    end
    taken.rows(by: :stack).first.stack.filter_map { |label| label[/0x(\h+)\z/, 1]&.hex }
  end
end
