# frozen_string_literal: true

require "test_helper"
require "support/capture"

# What a process leaves in its log and its folder before it is killed.
class LastWordsTest < MwrapTest
  include Capture

  # It grows by 4 MB at a time, and at each step waits until the watcher has certainly looked.
  JOB = <<~RUBY
    require "mwrap"
    eval("def load_rows(count) = Array.new(count) { 'r' * 4000 }", TOPLEVEL_BINDING, "/gems/orm-1.0/orm.rb")
    def rss = File.read("/proc/self/statm").split[1].to_i * 4096
    def grow(to, kept = []) = (kept << load_rows(1000) && sleep(0.03) while rss < to)
    def wait_for_words = (sleep 0.02 until File.read("/proc/self/fd/2").include?("whole process"))
    def die = sleep(0.5) && Process.kill(:KILL, $$)
  RUBY

  def test_the_log_alone_names_the_job_and_its_line
    log = killed(%(Mwrap.tag("Export\\e") { grow(150e6) }), "--alarm", "80m").err
    first = log.lines.first(5).join.gsub(/^mwrap: process \d+: /, "")

    assert_match(/\Amemory alarm. The RSS is [\d.]+ MB \(.*app.rb\)\n  Export\\x1B has been running for [\d.]+ s/,
                 first)
    assert_match(%r{and holds ~[\d.]+ MB\n    ~[\d.]+ MB at app.rb:4, through /gems/orm-1.0/orm.rb:1\n}, first)
    assert_includes 2..4, log.scan("memory alarm").size
  end

  def test_the_middleware_of_a_checkout_is_not_the_application
    log = killed(<<~RUBY, "--alarm", "80m").err
      require "mwrap/rack"
      eval("APP = ->(_) { Array.new(25_000) { 'r' * 4000 }.tap { wait_for_words } && [200] }", nil, "/gems/orm-1.0/app.rb")
      Mwrap::Rack::Tag.new(APP).call({ "REQUEST_METHOD" => "GET", "PATH_INFO" => "/" })
    RUBY

    assert_match(%r{MB at app.rb:9, through /gems/orm-1.0/app.rb:1\n}, log)
    refute_includes log, "lib/mwrap"
  end

  def test_an_application_may_be_in_a_folder_named_like_the_gems
    write("var/lib/mwrap/work.rb", "def work = load_rows(25_000).tap { wait_for_words }")
    log = killed(%(require "./var/lib/mwrap/work"; Mwrap.tag("Work") { work }), *%w[--alarm 80m --stack all]).err

    assert_match(%r{MB at \S*var/lib/mwrap/work.rb:1, through /gems/orm-1.0/orm.rb:1\n}, log)
  end

  def test_the_folder_alone_names_them
    killed(%(Mwrap.tag("Export") { grow(150e6); die }), *%w[--out out --every 5m])
    answer = JSON.parse(succeed(*LAUNCHER, *%w[spikes out --format json]).out)

    assert_equal ["Export", "app.rb:4", false], answer["rows"].first.values_at("tag", "location", "finished")
    assert_equal([[true, "Export"]], answer["unfinished"].map { [_1["gone"], _1.dig("running", 0, "tag")] })
    assert_match(/ended without an exit snapshot.*running Export \(for [\d.]+ s, with ~[\d.]+ MB at app.rb:4\)/,
                 succeed(*LAUNCHER, "report", "out").out.tr("\n", " "))
    assert_equal %w[start rise], snapshots.map { _1.facts["occasion"] }.uniq
  end

  def test_of_many_forks_that_left_without_a_snapshot_the_largest_are_named
    capture(JOB + <<~'RUBY')
      def wait_for_snapshot = (sleep 0.02 until Dir["out/#{$$}-*.mwrap"].any?)
      5.times { fork { grow(100e6) || wait_for_snapshot || exit! } }
      Process.waitall
    RUBY
    answer = JSON.parse(succeed(*LAUNCHER, *%w[spikes out --format json]).out)
    largest = answer["unfinished"].max_by(3) { _1["rss"] }.map { _1["pid"] }

    assert_equal largest.sort, answer["notes"].grep(/exit!/).map { _1[/\d+/].to_i }.sort
    assert_match(/no exit snapshot: 2\. ?Memory may have risen/, answer["notes"].join)
  end

  def test_rises_give_way_to_other_snapshots_and_are_no_trend
    capture("#{JOB}grow(150e6)", "--keep", "3")

    assert_equal(%w[start rise exit], snapshots.map { _1.facts["occasion"] })
    answer = JSON.parse(succeed(*LAUNCHER, *%w[report out --format json]).out)
    assert_equal [[nil], []], [answer["rows"].map { _1["trend"] }.uniq, answer["unfinished"]]
  end

  def test_it_speaks_while_the_gvl_is_held
    log = killed(<<~RUBY, "--alarm", "60m", flags: %w[-rfiddle]).err
      libc = ->(name, count) { Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], [Fiddle::TYPE_SIZE_T] * count, Fiddle::TYPE_INT, need_gvl: true) }
      hang = libc.("usleep", 1)
      Mwrap.tag("Stuck") { $big = "x" * 90_000_000; 3.times { hang.call(900_000) } }
    RUBY

    assert_match(/Stuck has been running/, log)
  end

  def test_there_is_no_flood
    log = killed('25.times { ("x" * 99_000_000).tap { sleep 0.12 }.clear && sleep(0.12) }', "--alarm", "60m").err

    assert_includes 2..10, log.scan("memory alarm").size
  end

  def test_forks_that_have_not_grown_are_silent
    log = killed("grow(70e6); wait_for_words; 5.times { fork { sleep 0.4 } }; Process.waitall", "--alarm", "60m").err

    assert_equal 1, log.scan(/process (\d+): memory alarm/).uniq.size
  end

  def test_a_log_that_nobody_reads_does_not_stop_the_snapshots
    write("app.rb", %(#{JOB}Mwrap.tag("Export") { grow(150e6); sleep 0.5; Process.kill(:KILL, $$) }))
    IO.pipe do |_, log|
      nil until log.write_nonblock("x" * 4096, exception: false) == :wait_writable
      mwrap(*%w[--out out --alarm 40m], RUBY, "app.rb", err: log)
    end

    assert_operator snapshots.map { Integer(_1.facts["rss"]) }.max, :>, 100_000_000
  end

  def test_the_default_is_four_fifths_of_the_container_under_either_cgroup
    { "" => %w[memory.max memory.current], "memory/" => %w[memory.limit_in_bytes memory.usage_in_bytes] }
      .each do |place, (limit, usage)|
      FileUtils.rm_rf("#{folder}/cgroup")
      write("cgroup/#{place}#{limit}", "150000000\n")
      write("cgroup/#{place}#{usage}", "1000\n")

      assert_empty contained("grow(100e6)")
      assert_match(/RSS is 1[2-4]\d.\d MB, and the container uses 0.0 MB of 150.0 MB/,
                   contained("grow(140e6); wait_for_words"))
      assert_empty contained("grow(140e6)", "--alarm", "off")
      write("cgroup/#{place}#{usage}", "130000000\n")

      assert_match(/container uses 130.0 MB/, contained("grow(40e6); wait_for_words"))
    end
  end

  def test_bad_values
    %w[80 0% 101% soon].each do |value|
      assert_one_line(/--alarm needs off, a size/, mwrap("--alarm", value, "true").err)
    end
    ["80 %", "1.5 GiB", "OFF"].each { |value| assert_empty succeed(*LAUNCHER, "--alarm", value, "--help").err }
  end

  private

  def killed(source, *options, flags: [])
    write("app.rb", "#{JOB}#{source}\ndie")
    mwrap(*options, RUBY, *flags, "app.rb").tap { |result| assert_equal 9, result.status.termsig, result.to_s }
  end

  # The cgroup's files are mocked, in a private mount namespace.
  def contained(source, *options)
    write("app.rb", JOB + source)
    succeed("unshare", "-rm", "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh",
            *LAUNCHER, *options, RUBY, "app.rb", env: { "MWRAP" => "sockets:#{folder}" }).err
  end
end
