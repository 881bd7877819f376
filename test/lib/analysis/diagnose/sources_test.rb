# frozen_string_literal: true

require "test_helper"
require "support/attaching"
require "support/diagnosing"

# Diagnoses of folders, of attached processes and of full containers, and each format.
class DiagnoseSourcesTest < MwrapTest
  include AttachHelper
  include Diagnosing

  IN_A_GEM = <<~RUBY
    eval("def leak_in_gem = Fiddle.malloc(20_000).tap { Fiddle::Pointer.new(_1)[0, 20_000] = 'x' * 20_000 } && nil", binding, "/gems/leaky-1.0/leaky.rb")
    puts "ready"
    loop { 5.times { leak_in_gem } && sleep(0.005) }
  RUBY
  SECRETS = <<~RUBY.freeze
    $LOAD_PATH << #{"#{ROOT}/lib".dump}
    require "mwrap"
    USERS = {}
    def visit = USERS["jane\#{USERS.size}" + 64.chr + "example.com"] = "v" * 9000
    puts "ready"
    loop { Mwrap.tag("GET /`<b>@team\\e") { 5.times { visit } } && sleep(0.005) }
  RUBY

  def test_a_leak_in_a_gem_gets_the_applications_line_without_stacks
    finding, = listening(IN_A_GEM) { |pid| diagnose(pid, "--watch", "3s") }["findings"]

    assert_equal %w[lost app.rb:4 /gems/leaky-1.0/leaky.rb:1],
                 [*finding.values_at("kind", "location"), finding.dig("lines", 0, "location")]
  end

  # Before the watch, each line has lost more than it gains during it.
  def test_a_line_that_both_loses_and_keeps_blocks_gets_the_kind_of_most_of_them
    kinds = [2, 4].map do |kept|
      listening(<<~RUBY) { |pid| diagnose(pid, "--watch", "2s") }["findings"].map { _1["kind"] }
        KEPT = []
        def block = Fiddle.malloc(10_000).tap { Fiddle::Pointer.new(_1)[0, 10_000] = "x" * 10_000 }
        (1..).each do |round|
          5.times { |n| block.then { KEPT << Fiddle::Pointer.new(_1) if round > 2000 && n < #{kept} } }
          round < 2000 || (round == 2000 ? puts("ready") : sleep(0.005))
        end
      RUBY
    end

    assert_equal [["lost"], ["retained"]], kinds
  end

  def test_text_and_markdown_keep_keys_out_and_text_as_text
    text, markdown = listening(SECRETS) do |pid|
      %w[text markdown].map { mwrap("diagnose", pid.to_s, "--watch", "2s", "--format", _1).out }
    end

    assert_match(%r{^1\. retained: .* an hour, at app.rb:5\n +> def visit.*under GET /`<b>@team\\x1B.*held by USERS}m,
                 text)
    assert_includes markdown, "- Under `` GET /`<b>@team\\x1B ``"
    assert_match(/^### 1\. retained.*- Held by `USERS \(Hash\) → String`.*^### What could not be seen/m, markdown)
    refute_match(/jane\d/, text + markdown)
  end

  def test_a_healthy_program_gets_one_line
    result = listening("puts 'ready'; sleep") { |pid| succeed(*LAUNCHER, "diagnose", pid.to_s, "--watch", "0.5s") }

    assert_match(/\ANo findings in process \d+\. .*might not show\.\n\z/, result.out)
    assert_match(/The RSS shows (no|[1-9]\S* \w*B of) unexplained growth\./, result.out)
  end

  def test_no_findings_in_a_process_that_did_no_work_come_with_that_warning
    warned = ["sleep", "loop { 'x' * 9000 && sleep(0.001) }"].map do |work|
      listening("puts 'ready'; #{work}") { |pid| diagnose(pid, "--watch", "0.5s") }["notes"].any?(/Next to nothing/)
    end

    assert_equal [true, false], warned
  end

  def test_after_an_attach
    program = start("KEPT = []; puts 'ready'; loop { 5.times { KEPT << 'k' * 9000 } && sleep(0.005) }")
    attach(program.pid)
    answer = diagnose(program.pid, "--watch", "2s")

    assert_equal([["retained", "app.rb:1", "KEPT (Array)"]],
                 answer["findings"].map { [*_1.values_at("kind", "location"), _1.dig("held_by", 0)] })
    assert_match(/Tracking began late/, answer["notes"].join)
  end

  def test_older_memory_from_the_same_line_is_not_the_holder
    finding, = listening(<<~RUBY) { |pid| diagnose(pid, "--watch", "2s") }["findings"]
      def make = "m" * 9000
      STATIC = Array.new(9000) { make }
      LEAK = []
      puts "ready"
      loop { 3.times { LEAK << make } && sleep(0.005) }
    RUBY

    assert_equal "LEAK (Array)", finding.dig("held_by", 0)
    assert_operator finding["bytes"], :<, 80_000_000
  end

  def test_a_cache_that_replaces_older_memory_is_only_a_note
    cache = <<~RUBY
      CACHE = Array.new(9000) { "o" * 9000 }
      def renew = CACHE.shift.clear && CACHE << "n" * 9000
      puts "ready"
      loop { 2.times { renew } && sleep(0.005) }
    RUBY
    program = start(cache).tap { attach(_1.pid) }
    [diagnose(program.pid, "--watch", "2s"), listening(cache) { |pid| diagnose(pid, "--watch", "2s") }].each do |answer|
      assert_empty answer["findings"]
      assert_match(/most at app.rb:[23], .*replacing older memory/, answer["notes"].join)
      refute_match(/no single one/, answer["notes"].join)
    end
  end

  def test_a_spike_that_left_no_room_does_not_make_such_a_cache_a_leak
    program = start(<<~RUBY).tap { attach(_1.pid) }
      CACHE = Array.new(9000) { "o" * 9000 }
      puts "ready"
      gets && ("z" * 60_000_000).clear && puts("returned")
      loop { 2.times { CACHE.shift.clear && CACHE << "n" * 9000 } && sleep(0.005) }
    RUBY
    assert_equal "returned", program.ask
    answer = diagnose(program.pid, "--watch", "2s")

    assert_empty(answer["findings"].reject { _1["kind"] == "spike" })
    assert_match(/most at app.rb:4, .*replacing older memory/, answer["notes"].join)
  end

  def test_after_a_late_start_a_leak_is_found_in_the_room_that_a_spike_left
    program = start(<<~RUBY).tap { attach(_1.pid) }
      puts "ready"
      gets
      rows = Array.new(50_000) { "r" * 2000 }
      PIN = Array.new(200) { "p" * 2000 }
      rows.each(&:clear)
      LEAK = []
      puts "freed"
      loop { (LEAK << "l" * 20_000) && sleep(0.01) }
    RUBY
    assert_equal "freed", program.ask
    answer = diagnose(program.pid, "--watch", "2s")

    assert_includes answer["findings"].map { _1.values_at("kind", "location") }, %w[retained app.rb:8], answer
    assert_match(/most at app.rb:8, and the RSS did not/, answer["notes"].join)
  end

  def test_a_spike_includes_a_gems_line_that_keeps_a_little
    write("app.rb", <<~RUBY)
      eval("def fetch = Fiddle.malloc(2000).tap { Fiddle::Pointer.new(_1)[0, 2000] = ROW }", binding, "/gems/db-1.0/db.rb")
      def export = Array.new(1_200_000) { Object.new }.then { |records| [Array.new(40_000) { fetch }, records].first }
      ROW = "r" * 2000
      Thread.new { export.first(39_500).each { Fiddle.free(_1) } && nil }.join
    RUBY
    succeed(*LAUNCHER, *%w[--out out], RUBY, "-rfiddle", "app.rb")
    findings = diagnose("out")["findings"]

    assert_equal([["spike", "/gems/db-1.0/db.rb:1"]], findings.map { _1.values_at("kind", "location") })
    assert_equal(["/gems/db-1.0/db.rb:1", "app.rb:2"], findings.first["lines"].first(2).map { _1["location"] })
    assert_in_epsilon 137_000_000, findings.first["bytes"], 0.2
  end

  def test_a_gems_line_is_not_traced_to_the_line_that_loaded_or_first_called_it
    write("app.rb", <<~RUBY)
      eval("def fetch = Fiddle.malloc(2000).tap { Fiddle::Pointer.new(_1)[0, 2000] = ROW }", binding, "/gems/db-1.0/db.rb")
      ROW = "r" * 2000 and fetch
      Thread.new { Array.new(40_000) { fetch }.first(39_900).each { Fiddle.free(_1) } && nil }.join
    RUBY
    succeed(*LAUNCHER, *%w[--out out --objects all], RUBY, "-rfiddle", "app.rb")

    assert_equal(["/gems/db-1.0/db.rb:1"], diagnose("out")["findings"].map { _1["location"] })
  end

  def test_one_of_two_spikes_is_not_blamed_for_what_the_other_left
    write("app.rb", <<~RUBY)
      Mwrap.tag("download") { ("x" * 150_000_000).clear }
      Mwrap.tag("import") { $pins = Array.new(30_000) { "x" * 2000 }.each_slice(100).map(&:first) }
    RUBY
    succeed(*LAUNCHER, *%w[--out out], RUBY, "-I#{ROOT}/lib", "-rmwrap", "app.rb")
    download = diagnose("out")["findings"].find { _1["tag"] == "download" }

    assert_match(/at once\. After this spike or another, [\d.]+ MB of RSS is unused\./, download["summary"])
  end

  def test_idle_workers_keep_their_shared_pages
    cluster = "KEPT = Array.new(900_000) { +'k' }; GC.start; 2.times { fork { sleep } }; sleep 0.3; puts 'ready'; sleep"
    listening(cluster) do |pid|
      assert_empty diagnose(pid, "--watch", "1s")["findings"]
      processes = JSON.parse(succeed(*LAUNCHER, "memory", pid.to_s, "--format=json").out)["processes"]

      assert_operator processes.sum { _1.dig("sharing", "parts", "heap_pages", "copied") }, :<, 5_000_000
    end
  end

  def test_an_idle_master_casts_no_doubt_on_its_workers_leak
    answer = listening(<<~RUBY) { |pid| diagnose(pid, "--watch", "2s") }
      KEPT = Array.new(900_000) { +"k" }
      GC.start
      fork { loop { 5.times { KEPT << "k" * 9000 } && sleep(0.005) } }
      sleep 0.3; puts "ready"; sleep
    RUBY

    assert_equal(["app.rb:4"], answer["findings"].map { _1["location"] })
    refute_match(/No major GC/, answer["notes"].join)
  end

  def test_what_an_idle_master_made_since_its_last_gc_is_no_rise_when_it_wakes
    answer = listening(<<~RUBY) { |pid| diagnose(pid, "--watch", "3s") }
      KEPT = Array.new(900_000) { +"k" }
      GC.start
      LOADED = Array.new(600) { "l" * 9000 }
      fork { sleep }
      sleep 0.3; puts "ready"; sleep 2
      loop { Array.new(3000) { +"g" } && sleep(0.1) }
    RUBY

    refute_match(/not steadily/, answer["notes"].join)
  end

  def test_the_verdict_names_the_workers_that_did_not_stay_for_the_watch
    answer = listening("puts 'ready'; loop { Process.wait(fork { sleep 0.5 }) }") do |pid|
      JSON.parse(mwrap("diagnose", pid.to_s, "--watch", "2s", "--format=json").out)
    end

    assert_match(/^Processes \d+, .* left during the watch, and are not counted\.$/, answer["notes"].join("\n"))
  end

  def test_garbage_in_a_folder_with_no_gc_is_only_a_note
    write("app.rb", "GC.start; GC.disable; 100.times { 'x' * 50_000 && sleep(0.02) }; exit!(0)")
    succeed(*LAUNCHER, *%w[--out out --every 0.2s], RUBY, "app.rb")
    answer = diagnose("out")

    assert_empty answer["findings"]
    assert_match(/no GC ran/, answer["notes"].join)
  end

  def test_a_full_container_gets_no_copy
    write("cgroup/memory.max", "1000000000\n")
    write("cgroup/memory.current", "999000000\n")
    wrapper = ["unshare", "-rm", "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh"]
    answer = listening(IN_A_GEM, "--alarm", "off", wrapper: wrapper) { |pid| diagnose(pid, "--watch", "2s") }

    assert_equal([["native", nil]], answer["findings"].map { _1.values_at("kind", "held_by") })
    assert_match(/Holders could not be looked for.*1.0 MB left.*Lost blocks could not/, answer["notes"].join)
  end

  # The program saves its own snapshots, so that the same work lies between them on a busy machine too.
  def test_a_folder_and_a_single_snapshot
    write("app.rb", <<~RUBY)
      require "mwrap"; Dir.mkdir("out"); KEPT = []
      ("a".."l").each do |name|
        20_000.times { |n| KEPT << "entry \#{n}" } && sleep(0.05)
        GC.start
        Mwrap.snapshot.save("out/\#{name}.mwrap")
      end
    RUBY
    succeed(*LAUNCHER, *%w[--objects all], RUBY, "app.rb")
    folder_answer = diagnose("out")
    single = diagnose(Dir.glob("#{folder}/out/*.mwrap").max)

    assert_equal([["retained", "app.rb:3", nil]], folder_answer["findings"].map do
      _1.values_at("kind", "location", "held_by")
    end, folder_answer)
    assert_match(/cannot show who holds/, folder_answer["notes"].join)
    assert_equal [[], nil], single.values_at("findings", "smallest_visible_bytes")
    assert_match(/Growth cannot be seen.*is at app.rb:3/, single["notes"].last)
  end

  def test_a_snapshot_of_the_first_release
    assert_empty diagnose("#{ROOT}/test/fixtures/snapshots/version-1.mwrap")["findings"]
  end

  def test_bad_arguments
    snapshot = "#{ROOT}/test/fixtures/snapshots/version-1.mwrap"
    { [] => /nothing to diagnose/, ["1", snapshot] => /not both/, [snapshot, "--watch", "5s"] => /--watch needs/,
      %w[missing] => /cannot be read/, %w[4194999] => /does not exist/, %w[1 --watch soon] => /--watch takes a time/ }
      .each do |arguments, pattern|
      assert_refused pattern, mwrap("diagnose", *arguments)
    end
  end
end
