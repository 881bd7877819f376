# frozen_string_literal: true

require "pty"
require "support/traces"
require "support/browsing"

class ReplayTest < MwrapTest
  include Browsing
  include TraceHelper

  def test_version_1_replays_on_every_installed_allocator
    found = replay(VERSION_1, %w[--repeats 2])
    libraries = found["allocators"].to_h { [_1["name"], File.basename(_1["library"])[/\Alib[a-z]+/]] }

    assert_equal({ "glibc" => "libc", "glibc-arena2" => "libc", "jemalloc" => "libjemalloc",
                   "tcmalloc" => "libtcmalloc", "mimalloc" => "libmimalloc" }, libraries)
    assert_equal [6, 6029], found.values_at("threads", "allocations")
    found["allocators"].each do |allocator|
      assert_operator allocator["peak_rss_bytes"], :>=, [allocator["final_rss_bytes"], 8_000_000].max
      assert_equal([true, true], allocator["runs"].map { _1["seconds"].positive? })
    end
  end

  def test_threads_get_arenas_of_their_own
    write("app.rb", <<~RUBY)
      Array.new(6) do
        done = Queue.new
        Thread.new { Array.new(1000) { "x" * 10_000 }[0..-2].each(&:clear) && done.push(1) && sleep }
        done.pop
      end
    RUBY
    record([RUBY, "--disable-gems", "app.rb"])
    many, one = replay("traces", ["-a", "glibc MALLOC_ARENA_MAX=16", "-a", "glibc MALLOC_ARENA_MAX=1", "--repeats=1"])
                .fetch("allocators").map { _1["peak_rss_bytes"] }

    assert_operator many, :>, 2 * one
  end

  def test_a_path_and_settings_given_or_inherited
    path = replay(VERSION_1, %w[-a jemalloc --repeats 1]).dig("allocators", 0, "library")
    found = replay(VERSION_1, ["-a", "#{path} MALLOC_CONF=narenas:1,nonsense:2", *ONCE],
                   env: { "MALLOC_ARENA_MAX" => "3", "LD_PRELOAD" => ALLOCATORS[:tcmalloc] })

    assert_equal path, found.dig("allocators", 0, "library")
    assert_equal({ "MALLOC_ARENA_MAX" => "3" }, found.dig("allocators", 1, "settings"))
    assert_includes found["notes"], "glibc has MALLOC_ARENA_MAX=3 from the environment."
    assert_match(/said: .*nonsense/, found["notes"].join)
  end

  def test_an_allocator_that_is_not_in_use_is_refused
    assert_refused(/would have used .*libc\.so/, VERSION_1, "-a", fixture_library("plugin.c"))
    assert_refused(/would have used .*libc\.so/, VERSION_1, "-a", write("text.so", "text"))
    assert_refused(/takes glibc, .*not "best"/, VERSION_1, "-a", "best")
  end

  def test_damaged_and_foreign_files_are_refused
    whole = File.binread(VERSION_1)
    first_chunk = 8 + whole.unpack1("V", offset: 128)
    { "" => /is empty/, "GIF89a" * 50 => /not an mwrap trace/, whole[0, 60] => /cut short inside/,
      whole.sub("trace 1", "trace 2") => /newer format/, whole[0, 140] => /no calls.*cut short/,
      whole.dup.tap { _1.setbyte(200, _1.getbyte(200) ^ 1) } => /checksum/,
      whole.dup.tap { _1[128, 4] = "\xFF".b * 4 } => /impossible length/,
      whole.dup.tap { _1[128, first_chunk] = "" } => /chunk is missing/ }.each do |bytes, why|
      File.binwrite("#{folder}/bad", bytes)

      assert_refused why, "bad"
    end
    assert_refused(/cannot read absent/, "absent")
    assert_refused(/has no \*\.mwtrace/, ".")
  end

  def test_a_file_that_is_cut_short_replays_its_whole_chunks
    File.binwrite("#{folder}/cut", File.binread(VERSION_1)[0..-10])
    found = replay("cut")

    assert_includes 1...survey(VERSION_1)["calls"], found["calls"]
    assert_match(/cut short/, found["notes"].join)
  end

  def test_the_memory_cap
    assert_refused(/more memory than the cap/, VERSION_1, "--max-memory", "5 MiB")
    assert_refused(/needs a size/, VERSION_1, "--max-memory", "much")
    assert_equal 6, replay(VERSION_1, [*ONCE, "--max-memory", "20m"])["threads"]
  end

  def test_replaying_under_mwrap_reproduces_the_counts_and_makes_no_trace_of_itself
    record([RUBY, "--disable-gems", "-e", "Thread.new { 200_000.times.map { |n| 'x' * (n % 999) << 'y' * 99 } }.join"])
    env = PRELOAD.merge("MWRAP" => "dump_path:dump.%p,trace:again")
    found = replay("traces", %w[-a jemalloc], env: env)
    totals = Dir.glob("#{folder}/dump.*").filter_map { by_function(dump_rows(File.read(_1)))["mr_make_calls"] }

    assert_equal [found.values_at("total_bytes", "allocations")], totals
    assert_equal ["ruby"], Dir.glob("#{folder}/again/*").map { File.binread(_1, 4, 40) }.uniq
  end

  def test_the_replayers_memory_does_not_follow_the_length
    short, long = [300_000, 2_000_000].map do |count|
      record(traced("churn", count))
      Integer(succeed("time", "--format=%M", REPLAYER, traces.first, "99999999", "999", (2 * count).to_s).err)
    end

    assert_operator long, :<, short + 8000
  end

  def test_a_replayer_that_has_lost_its_exec_bit
    FileUtils.cp_r(%W[#{ROOT}/bin #{ROOT}/lib], folder)
    File.chmod(0o644, "#{folder}/lib/mwrap/mwrap_replay.so")

    assert_match(/ ms  jemalloc$/, succeed(RUBY, "bin/mwrap", "replay", VERSION_1, "-a", "jemalloc", "--repeats=1").out)
  end

  def test_the_table_and_progress_on_a_terminal
    PTY.open do |screen, terminal|
      result = run_program(*LAUNCHER, "replay", VERSION_1, "-a", "glibc", err: terminal)

      assert_match(/^ *[\d.]+ MB +±\d+% +[\d.]+ MB +±\d+% +1\.\d\d +[\d.]+ ms +±\d+%  glibc$/, result.out)
      assert_match(/Checking/, screen.read_nonblock(4096))
    end
  end

  def test_the_page_plots_each_allocator
    succeed(*LAUNCHER, "replay", VERSION_1, *ONCE, "-a", "jemalloc A=</script><b>", "--format=html", "-o", "page.html")
    browse_at("#{folder}/page.html") do |page|
      page.hover("#along svg")

      assert_equal ["glibc", "jemalloc A=</script><b>"], page.texts("tbody .name").sort
      assert_equal 3, page.texts("#along .curve").size
      assert_match(/After [\d,]+ calls/, page.text("#tip"))
    end
  end

  def test_text_and_page_show_the_setting_behind_each_name
    command = [*LAUNCHER, "replay", VERSION_1, "--repeats=1", "-a", "glibc-arena2", "-a", "jemalloc A=<b>"]
    env = { "MALLOC_TOP_PAD_" => "4096" }
    text = succeed(*command, env: env).out

    assert_match %r{^glibc-arena2: /\S+/libc\.so\.6, with MALLOC_TOP_PAD_=4096 MALLOC_ARENA_MAX=2$}, text
    assert_match %r{^jemalloc A=<b>: /\S+/libjemalloc\.so\S*, with A=<b>$}, text
    succeed(*command, "--format=html", "-o", "page.html", env: env)
    browse_at("#{folder}/page.html") do |page|
      page.resize(*PHONE)

      assert_match %r{\Aglibc-arena2/\S+/libc\.so\.6MALLOC_TOP_PAD_=4096MALLOC_ARENA_MAX=2 .*/libjemalloc\S*A=<b>\z},
                   page.texts("td.code").sort.join(" ")
      assert_readable page, "td:not(.code)"
    end
  end
end
