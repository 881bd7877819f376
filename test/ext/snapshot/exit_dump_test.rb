# frozen_string_literal: true

require "test_helper"

class ExitDumpTest < MwrapTest
  def test_dump_path_appends_and_wins_over_dump_fd
    2.times { assert_empty dump("dump_path:dump,dump_fd:1", "'x' * 999_999").out }

    assert_equal 2, File.read("#{folder}/dump").scan(/ -e:1$/).size
  end

  def test_a_relative_path_starts_where_the_program_did
    dump("dump_path:dump", "Dir.chdir('/')")

    assert_path_exists "#{folder}/dump"
  end

  def test_the_pid_in_a_path_is_taken_after_a_fork
    result = dump("dump_path:%p.100%%", "print Process.wait(fork {})")

    assert_equal ["#{result.pid}.100%", "#{result.out}.100%"].sort, Dir.children(folder).sort
  end

  def test_dump_min_takes_sizes_as_people_type_them
    script = "a = 'x' * 523_000\nb = 'x' * 525_000"

    ["524288", "512k", "512KB", "0.5 MiB", " .5m "].each do |size|
      assert_equal ["-e:2"], dump_rows(dump("dump_min:#{size}, dump_fd:1", script).out).keys.grep(/^-e/), size
    end
  end

  def test_a_dump_to_standard_output_follows_the_programs_own
    assert_match(/\Afirst\n +\d+ /, dump("dump_fd:1", "puts 'first'").out)
    assert_match(/\Adone\n +\d+ /, succeed(fixture("deterministic.c"), env: PRELOAD.merge("MWRAP" => "dump_fd:1")).out)
  end

  def test_a_ruby_ended_by_a_signal_dumps
    result = run_program(RUBY, "-e", "'x' * 9999; Process.kill(:TERM, $$); sleep",
                         env: PRELOAD.merge("MWRAP" => "dump_fd:1"))

    assert_includes dump_rows(result.out), "-e:1"
  end

  def test_dump_heap
    statistics = %w[lifespan deathspan].product(%w[max min mean stddev]).map { |words| words.join("_") }

    assert_equal [*statistics, "resurrects", "gc_count"],
                 dump("dump_fd:1,dump_heap:5", "0").out.scan(/^(\w+): -?[\d.]+$/).flatten
    count, *pages = dump("dump_fd:1,dump_heap:6", "GC.start; GC.disable; p GC.stat(:heap_allocated_pages)").out.lines

    assert_equal [Integer(count)] * 2, [pages.size, pages.grep(/\A0x\h+\t\d+\n\z/).size]
    assert_match(/ -e:1\n.*^lifespan_max/m, dump("dump_fd:1,dump_heap:1", "'x' * 9999").out)
  end

  def test_each_bad_entry_gets_one_line_and_the_program_runs
    { "colour:red" => /unknown key/, "dump_fd" => /key:value/, "dump_fd:-1" => /file descriptor/,
      "dump_fd:99999999999" => /file descriptor/, "dump_min:1e9" => /size/, "dump_min:99999999999t" => /size/,
      "dump_heap:8" => /sum of/, "dump_path:" => /file name/, "dump_path:#{"x" * 5000}" => /longer/,
      "locate:\e[2J" => /locate:\\x1B\[2J.*fast or portable/ }.each do |entry, message|
      result = dump(entry, "print 'ran'")

      assert_equal "ran", result.out
      assert_one_line message, result.err
    end
  end

  private

  def dump(options, script)
    succeed(RUBY, "--disable=gems", "-e", script, env: PRELOAD.merge("MWRAP" => options))
  end
end
