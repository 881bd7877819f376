# frozen_string_literal: true

require "test_helper"

class OutputFailuresTest < MwrapTest
  def test_a_full_disk
    assert_fails(/No space left/, "dump_path:/dev/full")
    assert_fails(/No space left/, "dump_fd:5", 5 => ["/dev/full", "w"])
  end

  def test_a_file_size_limit
    assert_fails(/File too large/, "dump_path:dump", rlimit_fsize: 1000)
  end

  def test_an_unwritable_path
    assert_fails(%r{missing/dump: No such file}, "dump_path:missing/dump")
    assert_fails(/Is a directory/, "dump_path:.")
  end

  def test_a_fifo_with_no_reader
    File.mkfifo("#{folder}/fifo")

    assert_fails(/could not write the dump to fifo/, "dump_path:fifo")
  end

  def test_a_closed_or_read_only_descriptor
    assert_fails(/descriptor 99 is closed/, "dump_fd:99")
    assert_fails(/Bad file descriptor/, "dump_fd:5", 5 => [File::NULL, "r"])
  end

  def test_a_pipe_with_no_reader_does_not_kill_a_c_program
    IO.pipe do |reader, writer|
      reader.close
      result = succeed(fixture("deterministic.c"), env: PRELOAD.merge("MWRAP" => "dump_fd:5"), 5 => writer)

      assert_one_line(/Broken pipe/, result.err)
    end
  end

  def test_processes_that_share_a_file_or_a_pipe_do_not_mix_within_a_line
    write("app.rb", <<~'RUBY')
      2000.times { |n| eval("'x' * 999", nil, "#{"p" * (n % 300)}-#{n}.rb") }
      reader, writer = IO.pipe
      8.times { fork { writer.close; reader.read } }
      writer.close
      Process.waitall
    RUBY
    succeed(*LAUNCHER, RUBY, "app.rb", env: { "MWRAP" => "dump_path:dump" })
    piped = succeed("sh", "-c", '"$@" | cat', "sh", *LAUNCHER, RUBY, "app.rb", env: { "MWRAP" => "dump_fd:1" }).out

    [File.read("#{folder}/dump"), piped].each do |text|
      dump_rows(text)

      assert_equal 9 * 2000, text.scan(/ p*-\d+\.rb:1$/).size
    end
  end

  private

  def assert_fails(message, options, **redirections)
    result = mwrap(RUBY, "-e", "exit 3", env: { "MWRAP" => options }, **redirections)

    assert_equal 3, result.status.exitstatus
    assert_one_line message, result.err
  end
end
