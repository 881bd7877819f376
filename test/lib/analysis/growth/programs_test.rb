# frozen_string_literal: true

require "lib/report_helper"

# Verdicts on real programs, which save a snapshot after each round of work.
class GrowthProgramsTest < ReportTest
  def test_a_cache_that_evicts_is_no_leak
    [[], %w[--sample 64k]].each do |flags|
      rows = judged(<<~RUBY, *flags)["rows"]
        def cache = (CACHE[rand(1 << 40)] = "k" * 20_000) && CACHE.size > 300 && CACHE.shift
        def leak = KEPT << ("l" * 1000)
        def churn = Array.new(5) { "c" * 10_000 } && Array.new(300) { Object.new }
        def work(_) = 1500.times { cache; leak; churn }
      RUBY

      assert_equal ["app.rb:2"], growing(rows), flags
    end
  end

  def test_small_objects_whose_traffic_stopped
    rows = judged("def work(round) = round < 10 ? 100_000.times { $list = [$list] } : sleep(0.05)\n")["rows"]

    assert_equal ["app.rb:1"], growing(rows) - [ITSELF] # Ruby's records of its new pages grow too.
  end

  def test_mappings_grow_at_their_line
    rows = judged("def work(_) = c(:map_half_written).call(4 << 20)\n")["rows"]

    assert_equal [["app.rb:1"], 40 << 20], [growing(rows), rows.first["mapped_bytes"]]
  end

  def test_memory_that_goes_round_the_hooks_is_called_unexplained
    answer = judged("def work(_) = c(:map_unseen).call(4 << 20)\n")

    assert_in_epsilon 76 << 20, answer["unexplained_bytes"], 0.1
    assert_match(/unexplained.*mapped where mwrap cannot see/, answer["notes"].join)
  end

  def test_a_block_that_was_never_written_is_said_not_to_be_resident
    write("app.rb", "KEPT = Fiddle.malloc(300 << 20)")
    summary = succeed(*LAUNCHER, RUBY, "-rfiddle", "app.rb").err

    assert_match(/app.rb:1\n +314,5[\d,]+ from malloc \(31[\d,]+ not resident\)/, summary)
  end

  private

  def growing(rows) = rows.select { _1["trend"] == "growing" }.map { _1["location"] }

  def judged(source, *flags)
    FileUtils.rm_rf("#{folder}/out")
    write("app.rb", <<~RUBY)
      #{source}KEPT = []
      CACHE = {}
      LIBRARY = Fiddle.dlopen("#{fixture_library("mapper.c")}")
      def c(name) = Fiddle::Function.new(LIBRARY[name.to_s], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_VOIDP)
      Dir.mkdir("out")
      20.times { |round| work(round) && sleep(0.01) && Mwrap.snapshot.save("out/\#{round}.mwrap") }
    RUBY
    succeed(*LAUNCHER, *flags, RUBY, "-rmwrap", "-rfiddle", "app.rb", env: { "MWRAP" => "seed:1" })
    JSON.parse(report(*%w[out --format json]).out)
  end
end
