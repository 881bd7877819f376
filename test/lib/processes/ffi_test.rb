# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# The ffi gem calls C functions that know nothing of Ruby, through addresses that it saves.
class FFITest < MwrapTest
  include Diagnosing

  LIBC = <<~RUBY.lines(chomp: true).join("; ")
    require "ffi"
    module LibC
      extend FFI::Library
      ffi_lib "c"
      attach_function :malloc, [:size_t], :pointer
      attach_function :strdup, [:string], :pointer, blocking: true
      attach_function :poll, %i[pointer ulong int], :int, blocking: true
    end
  RUBY

  def setup
    super
    skip "needs the ffi gem" unless run_program(RUBY, "-rffi", "-e0").status.success?
  end

  def test_a_blocking_call_is_not_interrupted
    listening(<<~RUBY) do |pid, pipe|
      #{LIBC}
      Thread.new { Thread.pass until Thread.main.stop?; puts }
      puts LibC.poll(FFI::MemoryPointer.from_string([$stdin.fileno, 1].pack("ii")), 1, -1)
      sleep
    RUBY
      assert_match(/\Aok \d+ busy\z/, ask(pid, "snapshot gc").first)
      assert_equal "1\n", pipe.puts || pipe.gets
      assert_match(/\Aok \d+\z/, ask(pid, "snapshot gc").first)
    end
  end

  def test_a_leak_in_a_gems_blocking_call_gets_the_applications_line
    finding, = findings_of(<<~RUBY)
      #{LIBC}
      eval("def copy(text) = LibC.strdup(text) && nil", binding, "/gems/leaky-1.0/leaky.rb")
      TEXT = "t" * 10_000
      steadily(500) { copy(TEXT) }
    RUBY

    assert_equal %w[lost app.rb:6], finding.values_at("kind", "location"), finding
  end

  def test_a_check_that_starts_tracking_says_that_it_cannot_see_an_attached_malloc
    result = succeed(RUBY, "-I#{ROOT}/lib", "-rmwrap", "-e", <<~RUBY)
      #{LIBC}
      puts Mwrap.check(iterations: 500) { LibC.malloc(100) }
    RUBY

    assert_match(/No leaks.*If ffi attached `malloc`/m, result.out)
  end
end
