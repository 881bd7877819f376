# frozen_string_literal: true

require "pty"
require "support/cores"

# Cores as people have them.
class CoreFileTest < CoreTest
  def test_a_compressed_core_gives_the_same_answer
    core = kernel_core(program, "lose", name: "cœur d'été -1")
    expected = json("leaks", core, status: 1)

    %w[zstd xz lz4 gzip].each do |tool|
      assert_equal expected, json("leaks", packed(core, tool), status: 1), tool
    end
    assert_empty Dir.glob("#{folder}/mwrap*")
  end

  def test_a_compressed_core_that_is_cut_damaged_or_something_else
    core = kernel_core(program, "threads")

    %w[zstd xz lz4 gzip].each do |tool|
      bytes = File.binread("#{folder}/#{packed(core, tool)}")
      File.binwrite("#{folder}/cut", bytes[0, bytes.size * 3 / 4])

      assert_match(/The core is cut short by/, heap_of("cut")["notes"].join, tool)
      File.binwrite("#{folder}/bad", bytes.tap { bytes.setbyte(-1, bytes.getbyte(-1) ^ 1) })

      assert_refused(/bad cannot be unpacked: \S/, "memory", "bad")
    end
    write("text", "words")

    assert_refused(/compressed with zstd, and holds no core/, "memory", packed("text", "zstd"))
    assert_refused(/zstd, which is not installed/, "memory", packed(core, "zstd"), env: { "PATH" => folder })
  end

  def test_a_core_that_is_cut_gives_what_is_left_and_no_verdict
    [kernel_core(program, "lose", "threads"), gcore(program, "lose", "threads", "wait")].each do |core|
      whole = heap_of(core)["arenas"].first
      File.truncate("#{folder}/#{core}", File.size("#{folder}/#{core}") / 2)
      heap = heap_of(core)

      assert_equal whole["used_bytes"] + whole["free_bytes"] + whole["cached_bytes"],
                   heap["arenas"].first.values_at("used_bytes", "free_bytes", "cached_bytes").sum
      assert_match(/cut short by \d+\.\d MB, so \d+\.\d MB of the process's writable memory is missing/,
                   heap["notes"].join)
      refute json("leaks", core, status: 2)["proven"]
      assert_match(/\AThere is no verdict/, mwrap("leaks", core).out)
    end
  end

  def test_every_cut_of_a_tracked_core_is_answered_or_explained
    core = kernel_core(*LAUNCHER, program, "lose")
    size = File.size("#{folder}/#{core}")

    [size - 8192, size - 400_000, size / 2, 100_000, 3000, 100, 17, 4].each do |length|
      File.truncate("#{folder}/#{core}", length)
      %w[report leaks].map { |command| mwrap(command, core) }.each do |result|
        assert_match(/cut short/, result.out + result.err, length)
        refute_equal 1, result.status.exitstatus, result.to_s
      end
      assert_equal "glibc", heap_of(core)["allocator"] if length >= size / 2
    end
  end

  def test_coredump_filter
    %w[0x33 0x3f 0x3].each do |filter|
      assert_empty json("leaks", kernel_core(program, "shared", filter: filter))["rows"]
    end
    without_shared = json("leaks", kernel_core(program, "shared", filter: "0x31"), status: 2)
    least = json("leaks", kernel_core(*LAUNCHER, program, "lose", filter: "0x1"), status: 1)

    assert_match(/coredump_filter, or MADV_DONTDUMP, left 1\.0 MB/, without_shared["notes"].join)
    assert_includes 5000..5010, least["lost_blocks"]
    assert_refused(/coredump_filter left it out/, "memory", kernel_core(program, "lose", filter: "0x32"))
  end

  def test_a_machine_that_lacks_the_program_or_has_another
    FileUtils.cp(program, "#{folder}/moved")
    plain = kernel_core("./moved", "lose", name: "plain")
    tracked = kernel_core(*LAUNCHER, "./moved", "lose")

    [-> { File.delete("#{folder}/moved") }, -> { FileUtils.cp(fixture("lost.c"), "#{folder}/moved") }].each do |change|
      change.call
      { plain => /\A72 bytes -> moved\+0x\h+\z/, tracked => /\Amoved\+0x\h+\z/ }.each do |core, place|
        leaks = json("leaks", core, status: 1)

        assert_operator lost_blocks(leaks).select { |location, _| place.match?(location) }.values.max, :>=, 998
        assert_match(/Missing or changed.*moved/, leaks["notes"].join)
      end
    end
  end

  def test_another_builds_ledger_is_refused
    core = kernel_core(*LAUNCHER, program, "lose")
    at = File.binread("#{folder}/#{core}").index(/mwrap's ledger 1\0{8}[^\0]{2}/n)
    File.binwrite("#{folder}/#{core}", ["x"].pack("a8") + ["9.1\e"].pack("a32"), at + 32)

    assert_refused(/another build of mwrap \(9\.1, and this is \d/, "report", core)
    assert_match(/have no lines, because its ledger is that of another build/, mwrap("leaks", core).out)
  end

  def test_the_build_is_known_by_every_source
    sums = [nil, "ledger/sampling.c", "ledger/bucket.h"].map do |changed|
      FileUtils.cp_r(%W[#{ROOT}/ext #{ROOT}/lib], folder)
      File.write("#{folder}/ext/mwrap/#{changed}", "\n", mode: "a") if changed
      succeed(RUBY, "ext/mwrap_core/extconf.rb") unless changed
      succeed("make", "-n", "find_ledger.o").out[/-DMW_SOURCE_SUM=(\d+)/, 1]
    end

    assert_equal 3, sums.compact.uniq.size
  end

  def test_anything_else_gets_a_clear_error
    core = kernel_core(program, "lose")
    { [4, "\1"] => /32-bit/, [18, "\xF3\0"] => /is from another processor/,
      [54, "\7"] => /damaged/ }.each do |(at, bytes), error|
      FileUtils.cp("#{folder}/#{core}", "#{folder}/odd")
      File.binwrite("#{folder}/odd", bytes, at)

      assert_refused error, "memory", "odd"
    end
    write("notes.txt", "These are no core, though they are long enough to have a header. " * 2)
    write("empty", "")

    assert_refused(/a program or a library, and not a core/, "memory", program)
    %w[notes.txt empty].each { |name| assert_refused(/#{name}: not a core file/, "leaks", name) }
    assert_refused(/no heap of glibc's/, "memory", kernel_core(fixture("no_heap.c")))
    assert_match(/only by a command, and from a regular file/,
                 run_program("sh", "-c", 'cat core | "$@" /dev/stdin', "sh", *LAUNCHER, "memory").err)
  end

  def test_a_core_that_is_named_like_a_pid_or_given_twice
    core = kernel_core(program, "lose", name: "99999999")

    assert_equal json("leaks", core, status: 1), json("leaks", core, "./#{core}", status: 1)
  end

  def test_a_terminal_shows_progress
    core = kernel_core(program, "lose")
    shown = +""
    PTY.open do |master, terminal|
      wait_for(spawn(ENVIRONMENT, *LAUNCHER, "leaks", core, chdir: folder, err: terminal, out: File::NULL,
                                                            pgroup: true))
      shown << master.read_nonblock(65_536)
    end

    assert_match(/\r\e\[Kcore: Reading: \d+%.*\r\e\[K\z/m, shown)
  end

  def test_a_healthy_rails_process_has_lost_next_to_nothing
    write("app.rb", <<~RUBY)
      require "#{ROOT}/test/fixtures/rails_app"
      boot
      Array.new(3) { Thread.new { 100.times { |id| Rack::MockRequest.new(Shop).get("/products/\#{id}") } } }.each(&:join)
      #{DUMP_CORE}
    RUBY

    [[], LAUNCHER].each do |launcher|
      result = mwrap("leaks", kernel_core(*launcher, RUBY, "-I#{ROOT}/lib", "app.rb"), "--format", "json")

      assert_operator JSON.parse(result.out)["lost_bytes"], :<, 50_000, result.to_s
    end
  end

  private

  def packed(name, tool)
    "#{name}.#{tool}".tap { succeed("sh", "-c", '"$0" -1 -c < "$1" > "$2"', tool, name, _1) }
  end
end
