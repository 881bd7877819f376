# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# What a diagnosis takes for new memory: all that was made or filled during its own watch.
class DiagnoseWatchTest < MwrapTest
  include Diagnosing

  # Counts the readings so far, by the major GCs that each brings.
  READINGS = <<~RUBY
    $majors, $read_at, $readings = GC.stat(:major_gc_count), Time.at(0), 0
    def readings
      before, $majors = $majors, GC.stat(:major_gc_count)
      $read_at, $readings = Time.now, $readings + 1 if $majors > before && Time.now - $read_at > 0.3
      $readings
    end
  RUBY

  # After the second reading, CACHE evicts about as much as KEPT gains in the whole watch.
  EVICTING = <<~RUBY
    CACHE = Array.new(4000) { "b" * 9000 }
    KEPT, first = FULL, GC.start || GC.stat(:major_gc_count)
    Thread.new { (sleep 0.01 until GC.stat(:major_gc_count) > first + 1) || CACHE.fill(nil, 0, 900) }
    steadily(200) { KEPT << "n" * 9000 }
  RUBY
  # It runs its own GCs, and prints how many others there were.
  DISABLED = <<~RUBY
    own = GC.disable.then { GC.count }
    steadily(20) do
      GC.start || own += 1
      20.times { Fiddle.malloc(9000) }
      p GC.count - own if $stdin.read_nonblock(1, exception: false) == "\n"
    end
  RUBY

  def test_small_buffers_that_fill_are_not_taken_for_a_table_of_their_line
    assert_equal([["LOGS (Array)"]], findings_of(<<~RUBY).map { _1["held_by"]&.take(1) })
      NUMBERED = Array.new(131_000) { Object.new.tap(&:object_id) }
      LOGS = Array.new(1000) { (("l" * 60_000) << "l").tap(&:object_id) }
      LINE, count = "l" * 1000, 0
      steadily(3000) { LOGS[(count += 1) % 1000] << LINE && count % 30 == 0 && Object.new.object_id }
    RUBY
  end

  def test_a_findings_size_leaves_out_the_tables_that_its_line_enlarged
    finding = findings_of(<<~RUBY).find { _1["kind"] == "retained" }
      KEPT = []
      def numbered(size) = ("x" * size).tap(&:object_id)
      Array.new(270_000) { numbered(1) }.clear && GC.start
      steadily(300) { KEPT << numbered(2000) }
    RUBY

    assert_includes 1e6..8e6, finding["bytes"], finding
  end

  def test_a_table_of_rubys_that_doubles_during_the_watch_is_no_finding
    assert_empty findings_of(<<~RUBY)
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

  # Neither line grows steadily, but their holder does.
  def test_two_lines_that_take_turns_to_feed_one_holder_are_one_finding
    findings = findings_of(READINGS + <<~RUBY)
      KEPT = []
      def one = KEPT << "a" * 5000
      def other = KEPT << "b" * 5000
      steadily(400) { readings.between?(4, 5) ? one : other }
    RUBY

    assert_equal([["KEPT (Array)", %w[app.rb:10 app.rb:11]]],
                 findings.map { |finding| [finding.dig("held_by", 0), finding["lines"].map { _1["location"] }.sort] })
  end

  def test_a_load_by_two_lines_is_not_blamed_for_the_steps_of_later_ones
    refute_includes findings_of(READINGS + <<~RUBY).map { _1.dig("held_by", 0) }, "TABLE (Array)"
      TABLE, FIRST, SECOND = [], [], []
      def one = TABLE << "a" * 5000
      def other = TABLE << "b" * 5000
      steadily(100) do
        1000.times { one && other } if readings == 1 && TABLE.empty?
        600.times { FIRST << "c" * 5000 } if readings == 3 && FIRST.empty?
        600.times { SECOND << "d" * 5000 } if readings == 5 && SECOND.empty?
      end
    RUBY
  end

  def test_a_cache_that_evicts_another_lines_entries_in_steps_is_only_a_note
    answer = diagnose_source(EVICTING.sub("FULL", "CACHE"))

    assert_empty answer["findings"]
    assert_match(/most at app.rb:6, but their holder lost/, answer["notes"].join)
  end

  def test_a_leak_stands_though_a_collection_above_it_loses_as_much_in_steps
    findings = findings_of(EVICTING.sub("FULL", "(CACHE << []).last"))

    assert_equal([%w[retained app.rb:6]], findings.map { _1.values_at("kind", "location") })
  end

  def test_a_leak_is_not_called_compiled_for_a_library_that_its_line_loaded
    assert_equal(["retained"], findings_of(<<~RUBY).map { _1["kind"] })
      KEPT = []
      def keep = KEPT << ($loaded ||= 20_000.times { eval("def m\#{_1} = 1") }).then { "k" * 9000 }
      keep
      steadily(200) { keep }
    RUBY
  end

  def test_no_gc_is_run_while_the_program_has_disabled_it_unless_by_force
    polite, forced = listening(SUPPORT + DISABLED) do |pid, pipe|
      [%w[2s], %w[100ms --force]].map { [diagnose(pid, "--watch", *_1), Integer(pipe.puts || pipe.gets)] }
    end

    assert_equal([%w[lost app.rb:6]], polite.first["findings"].map { _1.values_at("kind", "location") })
    assert_equal([true, false], [polite, forced].map { _1.first["notes"].join.include?("mwrap ran no GC") })
    assert_equal 0, polite.last
    assert_operator forced.last, :>=, 7
  end

  def test_with_the_gc_disabled_the_line_that_gains_is_named_and_not_data_loaded_once
    answer = diagnose_source(<<~RUBY)
      GC.disable
      TABLE = Array.new(5000) { "t" * 9000 }.tap { $text = -> { "t" * 700 } }
      steadily(200) do
        "g" * 9000
        "h" * 8000
        $text.call
      end
    RUBY

    assert_equal([%w[uncollected app.rb:6]], answer["findings"].map { _1.values_at("kind", "location") })
    assert_includes 12_000_000..44_000_000, answer.dig("findings", 0, "bytes")
    refute_match(/none steadily/, answer["notes"].join)
  end

  def test_a_step_and_a_buffer_on_the_line_of_a_small_leak_each_get_a_note
    answer = diagnose_source(<<~RUBY)
      KEPT, first, block, size = [], GC.stat(:major_gc_count), 0, 1_000_000
      Thread.new { (sleep 0.01 until GC.stat(:major_gc_count) > first + 2) || $table = "t" * 9_000_000 }
      steadily(200) { (KEPT << "n" * 3000) && block = Fiddle.realloc(block, size += 30_000) }
    RUBY

    assert_equal(["app.rb:5"], answer["findings"].map { _1["location"] })
    assert_match(/app.rb:4 gained about 9.0 MB, but not steadily/, answer["notes"].join)
    assert_match(/app.rb:5 gained about \d\d.\d MB, in blocks that were new/, answer["notes"].join)
  end

  def test_a_buffer_that_is_reallocated_for_each_entry_is_named_in_a_note
    answer = diagnose_source(<<~RUBY)
      block, size = 0, 1_000_000
      steadily(1000) { block = Fiddle.realloc(block, size += 1000) }
    RUBY

    assert_match(/app.rb:4 gained about [\d.]+ MB, in blocks that were new/, answer["notes"].join, answer)
  end

  # The cache has an excuse of its own. The smaller buffer gains little more than the stated reach.
  def test_all_buffers_that_are_reallocated_for_each_entry_are_in_a_note_beside_a_cache
    notes = diagnose_source(<<~RUBY)["notes"].join
      CACHE, large, small, count = Array.new(4000) { "o" * 5000 }, 0, 0, 0
      steadily(400) do
        large = Fiddle.realloc(large, 1_000_000 + (count += 1) * 5000)
        small = Fiddle.realloc(small, 1_000_000 + count * 1000)
        CACHE[count % CACHE.size] = "n" * 5000
      end
    RUBY

    assert_match(/most at app.rb:7, but/, notes)
    assert_match(/app.rb:5 gained about [\d.]+ MB, and 1 other line [\d.]+ MB, in blocks that were new/, notes)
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
end
