# frozen_string_literal: true

require "test_helper"

class LeaksCommandTest < MwrapTest
  # Bytes that are lost directly and indirectly, by function.
  LOST = { "lose_plain" => [10_000, 0], "lose_list" => [40, 0], "make_list" => [0, 2000], "lose_ring" => [40, 40],
           "lose_large_and_empty" => [3 << 20, 77], "lose_behind_a_free" => [2000, 0],
           "lose_behind_an_unmap" => [333, 0] }.freeze

  def test_lost_bytes_equal_valgrinds
    # Valgrind does not look in shared or read-only mappings.
    unseen_by_valgrind = valgrind_losses("keep only").sum
    direct, indirect = valgrind_losses
    rows = scan(fixture("lost.c"))["rows"]

    assert_equal([direct + indirect - unseen_by_valgrind, indirect],
                 %w[lost_bytes indirect_bytes].map { |figure| rows.sum { |row| row[figure] } })
  end

  def test_finds_the_same_blocks_on_every_allocator
    each_allocator do |name, env, flags|
      rows = scan(fixture("lost.c", *flags), env: env)["rows"].group_by { |row| row["location"][/\A\w+/] }
      found = rows.transform_values { |same| %w[direct_bytes indirect_bytes].map { |key| same.sum { _1[key] } } }

      assert_equal LOST, found, name
      assert_empty scan(fixture("lost.c", *flags), "keep only", env: env, status: 0)["rows"], name
    end
  end

  def test_names_the_line_in_a_child_and_keeps_its_output_out_of_the_json
    write("app.rb", "require 'fiddle'\nputs 'hello'\n2000.times { Fiddle.malloc(1000) }\n")
    row = scan("sh", "-c", "#{RUBY} app.rb; true")["rows"].first

    assert_equal "app.rb:3", row["location"]
    assert_includes 1990..2000, row["lost_blocks"]
  end

  # What Ruby loses at a fork shows only by chance, so the line loses blocks of its own.
  def test_a_loss_at_a_line_that_starts_a_thread_is_explained_if_a_fork_could_have_caused_it
    explained = [["Thread.new(&lose).join", 16_384], ["Thread.new(&lose).join", 10_000],
                 ["lose.call", 16_384]].map do |call, size|
      write("app.rb", "require 'fiddle'\nlose = proc { 9.times { Fiddle.malloc(#{size}) } }; #{call} # \xFF\n".b)
      mwrap("leaks", "--", RUBY, "app.rb").out.then { [_1.include?("app.rb:2"), _1.include?("a fork loses")] }
    end

    assert_equal [[true, RUBY_VERSION < "4"], [true, false], [true, false]], explained
  end

  def test_a_ruby_that_loses_nothing_is_fine
    result = mwrap("leaks", "--", RUBY, "-e", "require 'json'; $kept = Array.new(1000) { JSON.generate([_1] * 99) }")

    assert_equal [0, ""], [result.status.exitstatus, result.err], result.out
    assert_match(/\AThe program has lost no blocks/, result.out)
  end

  def test_contents_are_shown_only_when_asked_for_and_stay_text
    peeked = mwrap("leaks", "--peek", "--", fixture("lost.c")).out

    assert_equal 3, peeked.scan(/1b5b324a 73656372 \h+ \h+  \.\[2Jsecret/).size
    refute_includes peeked, "\e"
    refute_match(/secret|1b5b/, mwrap("leaks", "--", fixture("lost.c")).out)
  end

  def test_never_says_no_leaks_when_it_saw_nothing
    { /sampled/ => [{ "MWRAP" => "sample:512k" }, "-e0"],
      /nothing was scanned/ => [{}, "-eexit!(0)"] }.each do |why, (env, code)|
      result = mwrap("leaks", "--", RUBY, code, env: env)

      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_one_line why, result.err
    end
  end

  def test_a_command_that_fails_is_no_success
    result = mwrap("leaks", "--", RUBY, "-e", "exit 7")

    assert_equal 2, result.status.exitstatus
    assert_one_line(/the command ended with exit 7/, result.err)
  end

  def test_a_program_is_found_through_a_tilde_in_the_path
    File.chmod(0o755, write("bin/job", "#!/bin/sh\necho ran > ran\n"))
    mwrap("leaks", "--", "job", env: { "HOME" => folder, "PATH" => "~/bin:/usr/bin:/bin" })

    assert_equal "ran\n", File.read("#{folder}/ran")
  end

  def test_a_wrong_name_gets_one_line
    { %w[core.12] => /core\.12: no such file or command/, %w[cores/core --peek] => /no such file/,
      %w[rubby -e0] => /rubby: no such file or command/, %w[-- missing] => /missing: command not found/,
      %w[.] => /cannot be read: Is a directory/ }.each do |words, message|
      result = mwrap("leaks", *words)

      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_one_line message, result.err
    end
  end

  def test_a_fifo_is_neither_run_nor_waited_for
    File.mkfifo("#{folder}/core")
    result = mwrap("leaks", "core")

    assert_equal [2, ""], [result.status.exitstatus, result.out]
    assert_one_line(/core: a core can be read only from a regular file/, result.err)
  end

  private

  def scan(*command, env: {}, status: 1)
    result = mwrap("leaks", "--format", "json", "--", *command, env: env)

    assert_equal status, result.status.exitstatus, result.to_s
    JSON.parse(result.out)
  end

  # At Valgrind's usual low addresses, a timing that the loader has saved can pass for a pointer into a large block.
  def valgrind_losses(*arguments)
    summary = succeed("valgrind", "--aspace-minaddr=0x200000000", fixture("lost.c"), *arguments).err
    %w[definitely indirectly].map { |kind| Integer(summary[/#{kind} lost: ([\d,]+) bytes/, 1].delete(",")) }
  end
end
