# frozen_string_literal: true

require "test_helper"
require "ripper"

# Ruby 3.3.0 alone refuses an anonymous `&`, `*` or `**` that is passed on inside a block (Bug 20090).
# Ruby 3.1, which runs all the tests, has no anonymous `*` or `**` to pass on.
class SyntaxTest < MwrapTest
  def test_no_block_passes_on_an_anonymous_block
    files = Globs.expand("#{ROOT}/{lib,ext}/**/*.rb") + ["#{ROOT}/bin/mwrap"]

    assert_empty(files.select { |file| refused?(Ripper.sexp(File.read(file, encoding: "UTF-8"), raise_errors: true)) })
  end

  def test_the_check_tells_them_apart
    bodies = ["a { b(&) }", "a do b(1, &) end", "-> { b(&) }", "a(&)", "a { b(&:c) }", "a { def c(&) = b(&) }"]

    assert_equal([true, true, true, false, false, false], bodies.map { refused?(Ripper.sexp("def m(&); #{_1}; end")) })
  end

  private

  def refused?(node, in_block: false)
    return false unless node.is_a?(Array)
    return true if in_block && (node in [:args_add_block, _, nil])

    in_block = true if %i[brace_block do_block lambda].include?(node.first)
    in_block = false if %i[def defs].include?(node.first)
    node.any? { |child| refused?(child, in_block: in_block) }
  end
end
