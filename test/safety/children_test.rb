# frozen_string_literal: true

require "test_helper"

class ChildrenTest < MwrapTest
  def test_other_programs_inherit_the_preload_harmlessly
    write("hello.cpp", "#include <cstdio>\nint main() { std::puts(new char[3]{'h', 'i'}); }")
    script = <<~SHELL
      set -e
      bash -c 'echo $(seq 3 | sort -r)'
      g++ hello.cpp -o hello && ./hello
      git init -q repository && git -C repository hash-object ../hello.cpp
      perl -e 'print join(",", map { $_ x 3 } 1..3), "\\n"; fork or exit; wait'
      python3 -c 'import threading, zlib; threading.Thread(target=lambda: print(zlib.crc32(b"x" * 99999))).start()'
      node -e 'require("zlib").gzip("x".repeat(99999), (_, packed) => console.log(packed.length))'
    SHELL
    launched = succeed(*LAUNCHER, RUBY, "-rmwrap", "-e", "system('sh', '-c', ARGV[0], exception: true)", script)

    assert_equal [succeed("sh", "-c", script).out, ""], [launched.out, launched.err]
    assert_equal %w[hello hello.cpp repository], Dir.children(folder).sort
  end

  def test_a_ruby_of_another_version_runs_unchanged_as_a_child
    script = "require 'zlib'; print Thread.new { Zlib.deflate('x' * 99_999).size }.value, $:.grep(/lib\\z/).size"

    assert_predicate assert_unchanged(other_ruby, "-e", script, env: { "GEM_HOME" => nil }).status, :success?
  end

  def test_a_ruby_of_another_version_says_why_it_has_no_lines_when_launched
    result = succeed(*LAUNCHER, other_ruby, "-e", "print 1", env: { "GEM_HOME" => nil })

    assert_equal "1", result.out
    assert_match(/\Amwrap: no Ruby lines: this mwrap.so was built for Ruby #{RUBY_VERSION[/\d+\.\d+/]}, /, result.err)
  end

  def test_a_ruby_of_another_version_cannot_load_the_extension
    result = run_program(other_ruby, "--disable=gems", "-I#{ROOT}/lib", "-rmwrap", "-e0", env: PRELOAD)

    assert_match(/\Amwrap: no Ruby lines.*does not fit this Ruby.*LoadError/m, result.err)
  end

  def test_a_child_does_not_dump_into_its_own_descriptor_of_that_number
    result = mwrap(RUBY, "-e", "system('/bin/true', 5 => ['precious', 'w']); system('/bin/true', 5 => :close)",
                   env: { "MWRAP" => "dump_fd:5" }, 5 => [File::NULL, "w"])

    assert_equal ["", ""], [File.read("#{folder}/precious"), result.err]
  end
end
