# frozen_string_literal: true

require "test_helper"
require "support/extension_build"

# No path may use more stack than was probed before it, or an overflow could strike under a lock.
# The frames' sizes and the calls are GCC's own figures for the release build.
class StackUsageTest < MwrapTest
  include ExtensionBuild

  # The frames of other libraries are not in the graph, so each call to one gets an allowance.
  OUTSIDE = Hash.new(192).merge("_cds_lfht_new" => 512, "cds_lfht_resize" => 512, "cds_lfht_lookup" => 256).freeze
  # The first two have a bound of their own, and the next two run once, as a thread or the process starts.
  # The fifth calls the unwinders, whose use of the stack is not ours to bound.
  APART = %w[mw_stack_walk mw_portable_stack mw_prepare_thread mw_optional_lookup mw_native_stack
             mw_probe_stack mw_probe_stack_to].freeze
  # The calls through pointers that lead back into mwrap, by the file that makes them.
  INDIRECT = { "hooks/malloc.c" => %r{/(trace_hooks|zeroing)\.c:}, "ledger/apply.c" => /:forget_code\z/,
               "ledger/lookup.c" => /(sites|stacks)\.c:hash_of/, "ledger/walk.c" => /:(collect|count_block)\z/ }.freeze

  def test_the_hooks_and_the_readers_of_the_ledger
    exported = succeed("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).out.split

    assert_within constant("base/guard.h", "MW_STACK_NEEDED"),
                  exported - %w[Init_mwrap mmap64] + frames.keys.grep(/\Amw_(tally|page)_/)
  end

  def test_the_walks_of_ruby_stacks
    assert_within constant("locate/locate.c", "STACK_FOR_RUBY_STACKS"), %w[mw_stack_walk mw_portable_stack]
  end

  private

  def constant(file, name) = Integer(File.read("#{SOURCE}/#{file}")[/#{name} = (\d+)/, 1])
  def graph = @graph ||= Dir.glob("#{analysed_build}/*.ci").map { |file| File.read(file) }.join

  def frames
    @frames ||= graph.scan(/^node: \{ title: "(.+?)" .*\\n(\d+) bytes \((?:static|dynamic,bounded)\)/)
                     .to_h.transform_values(&:to_i)
  end

  def callees
    @callees ||= graph.scan(/^edge: \{ sourcename: "(.+?)" targetname: "(.+?)"(?: label: "(.+?):)?/)
                      .each_with_object(Hash.new { |all, name| all[name] = [] }) do |(from, to, file), all|
      next if from == to && guesses.include?(from)

      pattern = INDIRECT[file.delete_prefix("#{SOURCE}/")] if to == "__indirect_call"
      all[from] |= pattern ? frames.keys.grep(pattern).tap { |names| refute_empty names, pattern } : [to]
    end
  end

  # GCC 16 guesses that a call through a pointer leads to the function that the file stores in such a pointer. For a
  # wrapper, that is the wrapper itself.
  def guesses
    @guesses ||= graph.scan(/^edge: \{ sourcename: "(.+?)" targetname: "\1" label: "(.+?)"/).filter_map do |name, place|
      name if graph.include?(%(sourcename: "#{name}" targetname: "__indirect_call" label: "#{place}"))
    end
  end

  # The deepest path from this function, as pairs of a name and a frame's size.
  def deepest(name)
    return [[name, OUTSIDE[name]]] unless graph.match?(/title: "#{Regexp.escape(name)}" .* bytes /)

    (@deepest ||= {})[name] ||= [[name[/[^:]+\z/], frames.fetch(name)], *deepest_of(callees[name] - APART)]
  end

  def deepest_of(names) = names.map { |name| deepest(name) }.max_by { |path| path.sum(&:last) }

  def assert_within(probed, functions)
    path = deepest_of(functions)

    assert_operator path.size, :>, 5
    assert_operator path.sum(&:last), :<=, probed, path.map { |call| call.join(": ") }.join("\n")
  end
end
