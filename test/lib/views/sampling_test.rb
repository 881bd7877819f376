# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/views/formats/html"
require "mwrap/views/formats/pprof"
require "mwrap/views/formats/folded"
require "mwrap/views/formats/csv"
require "stringio"
require "zlib"

# A seeded program is run exactly and sampled. Every view must agree within the error that docs/objects.md states.
class SampledViewsTest < ReportTest
  STANDARD_ERRORS = 5
  # Two runs of Ruby differ by this much even when both are exact.
  NOISE = 300_000
  INTERVALS = { 1 => 16 << 10, 2 => 128 << 10, 3 => 512 << 10 }.freeze
  PROGRAM = <<~RUBY
    require "mwrap_rack"
    ENV["TMPDIR"] = Dir.pwd
    def fill(size) = Fiddle.malloc(size).tap { |address| Fiddle::Pointer.new(address)[0, size] = FILLER[0, size] }
    def keep(sizes) = sizes.map { |size| fill(size) }
    def churn(sizes) = sizes.map { |size| fill(size) }.each_with_index { |block, at| Fiddle.free(block) if at % 9 > 0 }
    FILLER = "x" * 60_000
    random = Random.new(Integer(ENV.fetch("SEED")))
    sizes = ->(count) { Array.new(count) { 16 << random.rand(12) } }
    Mwrap.tag("kept") { keep(sizes.(1500)) }
    STRINGS = sizes.(1500).map { |size| "s" * size }
    Mwrap.quiet { keep(sizes.(1500)) }
    Mwrap.tag("churned") { churn(Array.new(9000) { random.rand(8000..16_000) }) }
    memory = Mwrap.memory
    memory.snapshot.save("taken.mwrap")
    stats = Mwrap.stats
    metrics = MwrapRack.new.call("REQUEST_METHOD" => "GET", "PATH_INFO" => "/metrics", "QUERY_STRING" => "gc=1")
    report stats, metrics.last.join
  RUBY

  INTERVALS.each do |seed, interval|
    define_method("test_every_view_agrees_when_sampled_every_#{interval}_bytes") do
      @interval = interval
      exact, sampled = ["stack:all", "sample:#{interval},seed:#{seed}"].map { |options| views(seed, options) }

      exact.each { |view, figures| assert_agree(view, figures, sampled.fetch(view)) }
    end
  end

  def test_the_summary_at_exit_agrees
    @interval = 64 << 10
    exact, sampled = [[], %w[--sample 64k]].map do |flags|
      err = mwrap(*flags, "--objects", "off", RUBY, "-e", "KEPT = Array.new(9000) { 'x' * 3000 }",
                  env: { "MWRAP" => "seed:1" }).err
      total = Integer(err.scan(/^(?:mwrap:|In all,) ([\d,]+) bytes/).flatten.last.delete(","))
      rows = summary_rows(err).values.map(&:first)

      assert_equal total, rows.sum
      { total: total, largest: rows.first }
    end

    assert_agree(:summary, exact, sampled)
  end

  private

  def assert_agree(view, exact, sampled)
    refute_empty exact, view
    (exact.keys | sampled.keys).each do |key|
      truth = exact.fetch(key, 0)
      error = Math.sqrt((truth + @interval) * @interval)

      assert_in_delta truth, sampled.fetch(key, 0), (STANDARD_ERRORS * error) + NOISE, "#{view}: #{key}"
    end
  end

  def views(seed, options)
    stats, metrics = observe(PROGRAM, env: { "SEED" => seed.to_s, "MWRAP" => options })
    snapshot = Mwrap::Snapshot.load("#{folder}/taken.mwrap")
    { **groupings(snapshot), **formats(snapshot), memory: memory(snapshot.memory), metrics: metrics(metrics),
                                                  stats: stats.slice(:live_bytes) }
  end

  def groupings(snapshot)
    Mwrap::Grouping::NAMES.to_h do |by|
      rows = snapshot.rows(by: by)

      assert_equal snapshot.live_bytes, rows.sum(&:live_bytes)
      rows.each { |row| assert_within_totals(row) }
      [by, rows.to_h { |row| [by == :process ? by : row.location, row.live_bytes] }]
    end
  end

  def assert_within_totals(row)
    assert_operator row.live_bytes, :<=, row.total_bytes, row.location
    assert_operator row.nonresident_bytes, :<=, row.live_bytes, row.location
    assert_operator [row.live_blocks, row.frees, row.temporary].max, :<=, row.allocations + 1, row.location
  end

  def formats(snapshot)
    report = snapshot.report(by: :stack)
    folded, pprof = %i[Folded Pprof].map do |name|
      StringIO.new("".b).tap { |io| Mwrap::Formats.const_get(name).new(report).write(io) }.string
    end
    totals = { folded: folded.lines.sum { |line| line[/\d+$/].to_i }, pprof: in_use(Zlib.gunzip(pprof)),
               flame: Mwrap::Formats::Html.new(report).to_h.dig(:flame, :nodes).sum { _1[2] } }

    assert_equal [snapshot.memory_bytes], totals.values.uniq
    { formats: totals.transform_values { |bytes| bytes - snapshot.object_bytes } }
  end

  # The sum of the last value of each sample.
  def in_use(profile)
    fields(profile).sum do |tag, sample|
      next 0 unless tag == 2

      values = fields(sample).to_h.fetch(2).bytes
      Array.new(4) { varint(values) }.last
    end
  end

  def fields(message)
    bytes = message.bytes
    Enumerator.produce do
      raise StopIteration if bytes.empty?

      key, value = Array.new(2) { varint(bytes) }
      [key >> 3, key.anybits?(7) ? bytes.shift(value).pack("C*") : value]
    end.to_a
  end

  def varint(bytes) = bytes.shift.then { |byte| byte < 128 ? byte : byte - 128 + (varint(bytes) << 7) }

  def memory(memory)
    record = Mwrap::Memory::Record.new(memory.snapshot)

    assert_equal [:fragmentation, memory.rss, []],
                 [memory.verdict, memory.parts.values.sum, memory.parts.values.select(&:negative?)], memory.to_s
    assert_operator record["quiet"], :<, memory.parts[:live]
    # The allocator's own size differs by megabytes between two runs, so `kept` is held against that of its run.
    { live: memory.parts[:live], not_kept: record["malloc"] - memory.parts[:kept], quiet: record["quiet"] }
  end

  def metrics(text)
    sums = text.scan(/^mwrap_(\w+)\{.*\} (\d+)$/).group_by(&:first).transform_values { |all| all.sum { _1.last.to_i } }

    assert_operator sums.fetch("site_live_bytes"), :<=, sums.fetch("live_bytes")
    assert_operator sums.fetch("survivor_bytes"), :<=, sums.fetch("live_bytes")
    assert_in_epsilon sums.fetch("rss_bytes"), sums.fetch("rss_part_bytes"), 0.02
    sums.slice("live_bytes", "survivor_bytes", "allocated_bytes_total")
  end
end
