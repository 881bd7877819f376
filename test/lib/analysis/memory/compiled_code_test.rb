# frozen_string_literal: true

require "test_helper"

class CompiledCodeTest < MwrapTest
  def test_it_agrees_with_objspace_and_leaves_no_wrappers
    count, bytes, counted, wrappers, by_file, expected = observe(<<~'RUBY')
      require "objspace"
      300.times { |n| eval("def kept_#{n}(a) = a.each { _1 + #{n} }", nil, "made\e.rb") }
      Mwrap.memory
      3.times { GC.start }
      GC.disable
      before = ObjectSpace.each_object(RubyVM::InstructionSequence).count
      code = Mwrap::Memory.now(gc: false).compiled_code
      counted = ObjectSpace.count_imemo_objects[:imemo_iseq]
      wrappers = ObjectSpace.each_object(RubyVM::InstructionSequence).count - before
      iseqs = ObjectSpace.dump_all(output: :string).b.lines.grep(/"imemo_type":"iseq"/)
      report code.count, code.bytes, counted, wrappers, code.files.find { _1.path == "made\e.rb" }.iseqs,
             iseqs.sum { _1[/"memsize":(\d+)/, 1].to_i }
    RUBY

    assert_equal [counted, 0], [count, wrappers]
    assert_in_epsilon expected, bytes, 0.01
    assert_includes 600..605, by_file
  end

  def test_code_that_failed_to_compile_or_load_does_no_harm
    [{}, PORTABLE].each do |env|
      count, counted = observe(<<~RUBY, env: env)
        require "objspace"
        Mwrap.memory
        GC.disable
        ["def (", "def a = break", "proc { retry }"].each do |source|
          $stderr.reopen(File::NULL)
          eval(source)
        rescue SyntaxError
          nil
        end
        error_from { RubyVM::InstructionSequence.load_from_binary("YARB" + "\\0" * 100) }
        report Mwrap::Memory.now(gc: false).compiled_code.count, ObjectSpace.count_imemo_objects[:imemo_iseq]
      RUBY

      assert_equal counted, count
    end
  end

  def test_a_plain_snapshot_does_not_walk_the_heap_and_says_so
    code, estimated, text = observe(<<~RUBY)
      Mwrap.memory
      Mwrap.snapshot.memory.then { report _1.compiled_code, _1.estimated, _1.to_s }
    RUBY

    assert_nil code
    assert_includes estimated, :heap_empty
    assert_includes text, "Compiled code was not measured"
  end

  def test_the_heap_is_not_walked_beside_other_ractors
    code, share = observe(<<~RUBY, flags: ["-W0"])
      Ractor.new { "x" * 10_000 }.then { _1.respond_to?(:value) ? _1.value : _1.take }
      Mwrap.memory.then { report _1.compiled_code&.count, _1.explained_share }
    RUBY

    assert_nil code
    assert_operator share, :>, 0.95
  end
end
