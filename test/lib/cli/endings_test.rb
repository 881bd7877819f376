# frozen_string_literal: true

require "test_helper"
require "support/heap_dumps"
require "support/listening"
require "shellwords"

# How commands end when they are interrupted, or cannot write.
class CommandEndingsTest < MwrapTest
  include HeapDumps
  include Listening

  # A disk of 64 KiB at ./disk, which only the script sees.
  SMALL_DISK = "mkdir disk && mount -t tmpfs -o size=64k none disk"
  FILL = "cat /dev/zero > disk/fill 2> /dev/null"

  def test_a_signal_ends_a_waiting_command_without_a_word
    File.mkfifo("#{folder}/pipe")
    [%w[heap histo pipe], %w[heap diff pipe pipe -o out], %w[report pipe]].product(%w[INT TERM]) do |words, signal|
      File.open("#{folder}/pipe", "r+") do
        assert_ends_by(signal, *words) { |pid| open_files(pid).include?("#{folder}/pipe") }
      end
    end
    assert_equal %w[err pipe], Dir.children(folder).sort
  end

  def test_ctrl_c_while_a_ruby_loads
    write("slow/mwrap/cli.rb", "File.write('ready', ''); sleep")
    FileUtils.install(LAUNCHER.last, write("bin/mwrap", ""))
    File.rename("#{folder}/slow", "#{folder}/lib")
    assert_ends_by("INT", "ps", launcher: [RUBY, "bin/mwrap"]) { ready? }
    write("slow.rb", "(File.write('ready', ''); sleep) if $0 == '-e'")
    assert_ends_by("INT", *%w[check -e 1], env: { "RUBYOPT" => "-r./slow.rb" }) { ready? }
    File.chmod(0o755, write("ruby", "#!/bin/sh\n: > ready; exec sleep 100"))
    assert_ends_by("INT", *%w[doctor --ruby ./ruby]) { ready? }
  end

  def test_an_interrupted_check_ends_its_child_and_removes_its_files
    Dir.mkdir("#{folder}/tmp")
    [["INT", -1], ["INT", 1], ["TERM", 1], ["HUP", -1]].each do |signal, whom|
      code = "File.write('pid', $$); File.write('ready', ''); sleep"
      assert_ends_by(signal, "check", "-e", code, whom: whom, env: { "TMPDIR" => "#{folder}/tmp" }) { ready? }

      refute_path_exists "/proc/#{File.read("#{folder}/pid")}"
      assert_empty Dir.children("#{folder}/tmp")
    end
  end

  def test_a_killed_heap_dump_leaves_nothing_and_an_interrupted_top_keeps_its_frames
    listening("puts; sleep") do |pid|
      env = { "MWRAP" => "sockets:#{folder}" }
      assert_ends_by("INT", *%W[top #{pid} --frames 0 --every 100ms --format json -o log], env: env) do
        File.exist?("#{folder}/log") && File.readlines("#{folder}/log").size > 1
      end
      assert_equal [pid], File.readlines("#{folder}/log").map { JSON.parse(_1).dig("processes", 0, "pid") }.uniq
      write("out/heap.json", "old")
      Process.kill(:STOP, pid)
      %w[INT KILL].each do |signal|
        assert_ends_by(signal, *%W[heap dump #{pid} -o out/heap.json], env: env) do |command|
          open_files(command).any? { |path| path.start_with?("#{folder}/out/") }
        end
        assert_equal [%w[heap.json], "old"], [Dir.children("#{folder}/out"), File.read("#{folder}/out/heap.json")]
      end
    end
  end

  def test_a_closed_pipe_is_no_error_and_a_full_device_is_one
    IO.pipe do |reader, writer|
      reader.close
      assert_empty succeed(*LAUNCHER, "--help", out: writer).err
      assert_equal 2, mwrap(*%w[check -e raise], err: writer).status.exitstatus
    end
    assert_fails(/cannot write to standard output: No space/, mwrap("--help", out: "/dev/full"))
  end

  def test_an_error_that_nobody_expected_has_status_two
    { "raise TypeError, %(odd\\nmore)" => /unexpected TypeError: odd \(at .*fault.rb:1/,
      "raise NoMemoryError" => /not enough memory/, "File.read('/none')" => %r{No such file or directory: /none} }
      .each do |fault, message|
      write("fault.rb", "def Marshal.dump(*) = (#{fault})")
      assert_fails message, mwrap(*%w[check -e 1], env: { "RUBYOPT" => "-r./fault.rb" })
    end
  end

  def test_check_with_no_room_for_its_files
    check = "TMPDIR=$PWD/disk mwrap check --iterations 8"
    assert_fails(%r{cannot write in .*/disk: No space left on device. Set TMPDIR},
                 on_small_disk("#{FILL}; #{check} -e 1"))
    assert_fails(%r{cannot write in .*/disk: No space},
                 on_small_disk(%(#{check} -e 'system("#{FILL}"); raise "x" * 9999')))
    assert_fails(/Set TMPDIR/, on_small_disk(<<~SH))
      cd disk; mount -o remount,ro .; mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp; mwrap check -e 1
    SH
  end

  def test_a_scan_with_no_room_for_its_findings
    result = on_small_disk("#{FILL}; TMPDIR=$PWD/disk mwrap leaks -- true")

    assert_equal 2, result.status.exitstatus
    assert_match(%r{cut short in .*/disk. Set TMPDIR}, result.err.lines.last)
  end

  def test_a_full_disk_leaves_the_old_file
    write_large_dump
    result = on_small_disk(<<~SH)
      echo old > disk/out; echo old > disk/mounted; : > mounted; mount --bind disk/mounted mounted
      mwrap heap histo heap.json -n 1 -o mounted; tail -n 1 mounted; echo old > mounted
      for out in disk/out disk/new mounted; do mwrap heap histo heap.json -n 0 -o $out; echo $?; done
      cat disk/out mounted; ls -A disk
    SH

    assert_match(/Ruby's own.\n2\n2\n2\nold\nold\nmounted\nout\n\z/, result.out)
    assert_equal 3, result.err.scan(/^mwrap: cannot write to \S+ No space left on device.$/).size
  end

  def test_output_keeps_modes_links_and_streams
    write_dump("heap.json", object_line(8))
    result = shell(<<~SH)
      histo() { mwrap heap histo heap.json -o "$1"; }
      histo - > expected; umask 022; mkdir in; echo old > in/file; chmod 640 in/file; ln -s file in/link
      ln -s in/link link; ln -s in/later dangling; mkfifo pipe; cat pipe > piped & echo first > added
      for out in link dangling pipe /dev/null; do histo $out; done; wait
      histo /dev/stdout | cat > through; histo /dev/stdout >> added
      for file in in/file in/later piped through; do cmp expected $file; done
      tail -n +2 added | cmp expected; stat -c '%a %F' in/file in/later link pipe; ls -A in
    SH

    assert_equal ["640 regular file\n644 regular file\n777 symbolic link\n644 fifo\nfile\nlater\nlink\n", ""],
                 [result.out, result.err]
    File.symlink("loop", "#{folder}/loop")
    { "loop" => /Too many levels/, "in" => /Is a directory/, "none/file" => /No such file/ }.each do |path, message|
      assert_fails message, mwrap(*%w[heap histo heap.json -o], path)
    end
  end

  def test_where_files_cannot_be_unnamed_the_next_writer_removes_what_a_killed_one_left
    write("app.rb", <<~RUBY)
      require "mwrap"
      require "mwrap/support/atomic_file"
      def File.new(path, flags, *) = flags.is_a?(Integer) ? raise(Errno::EOPNOTSUPP) : super
      Dir.mkdir("out")
      Process.wait(fork { Mwrap::AtomicFile.write("out/a") { Process.kill(:KILL, $$) } })
      p Dir.children("out").size
      Mwrap::AtomicFile.write("out/a") { Mwrap::AtomicFile.write("out/b") { |file| file << "b" } }
      p Dir.children("out").sort
    RUBY

    assert_equal %(1\n["a", "b"]\n), succeed(RUBY, "-I#{ROOT}/lib", "app.rb").out
  end

  private

  def ready? = File.exist?("#{folder}/ready") && File.unlink("#{folder}/ready")

  def open_files(pid)
    Dir.glob("/proc/#{pid}/fd/*").map { |link| File.readlink(link) }
  rescue Errno::ENOENT
    []
  end

  def write_large_dump
    write_dump("heap.json", *(1..2000).flat_map do |n|
      [class_line(n * 16, "#{"Long" * 20}#{n}"), object_line((n * 16) + 8, class: address(n * 16))]
    end)
  end

  def shell(script, *prefix)
    run_program(*prefix, "sh", "-c", "mwrap() { #{LAUNCHER.shelljoin} \"$@\"; }\n#{script}")
  end

  def on_small_disk(script) = shell("rm -rf disk; #{SMALL_DISK} || exit 9\n#{script}", "unshare", "-rm")

  def assert_fails(message, result)
    assert_equal 2, result.status.exitstatus, result.to_s
    assert_one_line message, result.err
  end

  # Sends the signal once the block is true: to the whole group, as a terminal does, unless `whom` is 1.
  def assert_ends_by(signal, *words, launcher: LAUNCHER, whom: -1, env: {})
    pid = spawn(ENVIRONMENT.merge(env), "env", "--default-signal", *launcher, *words,
                chdir: folder, unsetenv_others: true, pgroup: true, %i[out err] => "#{folder}/err")
    Timeout.timeout(SECONDS_BEFORE_HUNG) { sleep 0.01 until yield(pid) || File.size?("#{folder}/err") }
    Process.kill(signal, pid * whom)

    assert_equal [Signal.list[signal], ""], [wait_for(pid).termsig, File.read("#{folder}/err")], words
  end
end
