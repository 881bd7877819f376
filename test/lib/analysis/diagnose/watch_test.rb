# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# What a diagnosis takes for new memory: all that was made or filled during its own watch.
class DiagnoseWatchTest < MwrapTest
  include Diagnosing

  SUPPORT = "require #{"#{FOLDER}/support".dump}\n".freeze

  def test_small_buffers_that_fill_are_not_taken_for_a_table_of_their_line
    assert_equal([["LOGS (Array)"]], findings(<<~RUBY).map { _1["held_by"]&.take(1) })
      NUMBERED = Array.new(131_000) { Object.new.tap(&:object_id) }
      LOGS = Array.new(1000) { (("l" * 60_000) << "l").tap(&:object_id) }
      LINE, count = "l" * 1000, 0
      steadily(3000) { LOGS[(count += 1) % 1000] << LINE && count % 30 == 0 && Object.new.object_id }
    RUBY
  end

  def test_a_findings_size_leaves_out_the_tables_that_its_line_enlarged
    finding = findings(<<~RUBY).find { _1["kind"] == "retained" }
      KEPT = []
      def numbered(size) = ("x" * size).tap(&:object_id)
      Array.new(270_000) { numbered(1) }.clear && GC.start
      steadily(300) { KEPT << numbered(2000) }
    RUBY

    assert_includes 1e6..8e6, finding["bytes"], finding
  end

  def test_a_table_of_rubys_that_doubles_during_the_watch_is_no_finding
    assert_empty findings(<<~RUBY)
      NUMBERED = Array.new(127_000) { Object.new.tap(&:object_id) }
      before = GC.stat(:major_gc_count)
      ready
      sleep 0.01 until GC.stat(:major_gc_count) > before
      steadily(8000) { Object.new.object_id }
    RUBY
  end

  def test_a_second_diagnosis_does_not_blame_a_leak_that_has_ended
    answers = listening(SUPPORT + <<~RUBY) do |pid, pipe|
      LOG, *NUMBERED = ("l" * 35_000_000) << "l", *Array.new(140_000) { Object.new.tap(&:object_id) }
      LINE, reader = "l" * 200, Thread.new { gets }
      steadily(8000) { reader.alive? ? LOG << LINE : Object.new.object_id }
    RUBY
      Array.new(2) { diagnose(pid, "--watch", "3s").tap { pipe.puts } }
    end

    assert_equal([["LOG (String)"], []], answers.map { |answer| answer["findings"].map { _1.dig("held_by", 0) } })
  end

  def test_a_slow_leak_among_objects_that_come_and_go_has_its_line_and_rate
    finding, *others = findings(<<~RUBY)
      QUEUE, count = [], 0
      def step(count) = (QUEUE << Array.new(2)) && QUEUE.size > 500_000 && count % 5 != 0 && QUEUE.shift
      700_000.times { step(count += 1) }
      steadily(75_000) { step(count += 1) }
    RUBY

    assert_equal [[], "app.rb:4", "QUEUE (Array)"], [others, finding["location"], finding.dig("held_by", 0)]
    assert_includes 0.6..1.6, finding["bytes_per_hour"] / (15_000 * 40 * 3600.0), finding
    assert_includes finding["summary"], "only replace older ones"
  end

  def test_a_hash_whose_objects_only_replace_older_ones_is_a_note_though_its_table_fills
    answer = answer_for(<<~RUBY)
      CACHE, count = {}, 0
      def step(count) = (CACHE[count] = "v" * 10) && CACHE.size > 550_000 && CACHE.shift
      560_000.times { step(count += 1) }
      steadily(30_000) { step(count += 1) }
    RUBY

    assert_empty answer["findings"]
    assert_match(/app.rb:4 seemed to gain .* replace older ones/, answer["notes"].join)
  end

  # By chance, the older objects of a ring may have few samples. These have none.
  def test_a_ring_whose_older_objects_were_not_sampled_is_no_finding
    assert_empty findings(<<~RUBY)
      $LOAD_PATH << #{"#{ROOT}/lib".dump}
      require "mwrap"
      RING, count = Mwrap.quiet { Array.new(500_000) { Object.new } }, 0
      steadily(50_000) { RING[(count += 1) % RING.size] = Object.new }
    RUBY
  end

  def test_a_buffer_that_fills_beside_a_ring_of_its_line_is_a_finding
    assert_equal([["LOG (String)"]], findings(<<~RUBY).map { _1["held_by"] })
      def add(at) = RING[at % RING.size] = (LOG << LINE) && Object.new
      RING, LOG, LINE, count = Array.new(100_000), "l" * 35_000_000, "l" * 200, 0
      100_000.times { add(count += 1) }
      steadily(20_000) { add(count += 1) }
    RUBY
  end

  def test_a_leak_stands_though_as_many_smaller_objects_are_freed_elsewhere
    assert_equal([["DONE (Array)", "Array"]], findings(<<~RUBY).map { _1["held_by"] })
      JOBS, DONE = Array.new(600_000) { Object.new }, []
      steadily(5000) { JOBS.pop && DONE << Array.new(70) }
    RUBY
  end

  def test_a_leak_stands_though_its_traffic_stops
    assert_equal(["retained"], findings(<<~RUBY).map { _1["kind"] })
      last = GC.stat(:major_gc_count) + 4
      steadily(60_000) { GC.stat(:major_gc_count) > last ? sleep : $list = [$list] }
    RUBY
  end

  def test_a_ring_that_another_line_filled_is_no_finding
    assert_empty findings(<<~RUBY)
      RING, count = Array.new(1_000_000) { Object.new }, 0
      steadily(50_000) { RING[(count += 1) % RING.size] = Object.new }
    RUBY
  end

  # Each reading brings a major GC.
  def test_a_single_load_is_not_blamed_for_the_objects_of_a_later_leak
    refute_includes findings(<<~RUBY).map { _1.dig("held_by", 0) }, "LOADED (Array)"
      def await_reading(before = GC.stat(:major_gc_count)) = (sleep 0.01 until GC.stat(:major_gc_count) > before)
      ready && await_reading
      LOADED, KEPT = Array.new(400_000) { Object.new }, []
      4.times { await_reading }
      steadily(60_000) { KEPT << Object.new }
    RUBY
  end

  def test_objects_that_pile_up_at_too_many_lines_for_a_finding_get_a_note
    answer = answer_for(<<~'RUBY')
      MAKERS = Array.new(60) { |n| eval("kept = []; -> { kept << Object.new }", binding, "maker#{n}.rb") }
      steadily(300) { MAKERS.each(&:call) }
    RUBY

    assert_match(/heap gained about \d\d,\d+ objects/, answer["notes"].join, answer)
  end

  # A process ends a focus after 15 seconds.
  def test_a_long_watch_samples_closely_between_its_readings
    listening("puts; sleep") do |pid|
      watcher = spawn(ENVIRONMENT, *LAUNCHER, "diagnose", pid.to_s, "--watch", "10m", unsetenv_others: true)
      sleep 0.1 until facts(pid).key?("focus")
      sleep 16

      assert_includes facts(pid), "focus"
    ensure
      Process.wait(watcher.tap { Process.kill(:KILL, _1) })
    end
  end

  private

  def answer_for(source) = listening(SUPPORT + source) { |pid| diagnose(pid, "--watch", "4s") }
  def findings(source) = answer_for(source)["findings"]
end
