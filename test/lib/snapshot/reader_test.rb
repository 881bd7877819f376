# frozen_string_literal: true

require "lib/report_helper"
require "stringio"
require "mwrap/views/text/report"
%w[csv folded html json pprof].each { |format| require "mwrap/views/formats/#{format}" }

class ReaderTest < ReportTest
  FORMATS = %i[Csv Folded Html Json Pprof].map { |name| Mwrap::Formats.const_get(name) } << Mwrap::Text::ReportView

  def test_a_bad_file_gets_one_line
    { "" => /empty/, builder.bytes[0..-20] => /cut short/, "PK\3\4\0\0" => /not an mwrap snapshot/,
      "\x7FELF\0\0" => /core is cut short/,
      builder.bytes.sub("1", "2") => /format 2.*newer mwrap/, builder.bytes("SITE" => "\x01") => /damaged/ }
      .each do |bytes, pattern|
      write("bad.mwrap", bytes)
      assert_refused(/bad\.mwrap: .*#{pattern}/, "report", "bad.mwrap")
    end
    assert_refused(/gone: cannot be read: No such file or directory\.$/, "diff", "gone", "gone")
    assert_refused(/not an mwrap snapshot/, "report", "/dev/zero")
  end

  def test_every_truncation_is_noticed
    bytes = builder.bytes
    (1...bytes.size).each { |length| assert_invalid(/cut short/, bytes[0, length]) }
  end

  def test_inconsistent_tables_are_refused
    { { "NODE" => [1, 1] * 9 } => /calls itself/, { "NODE" => [0, 99] } => /NODE refers/,
      { "AGES" => [0, 0, 1, 1] } => /AGES refers/, { "AGES" => [1, 0, 2**64, 1] } => /64 bits/,
      { "AGES" => [1, 0, 2**80_000, 1] } => /64 bits/, { "STRS" => [2**60] } => /strings do not add up/,
      { "FRMS" => [6, 0, 0, 0] } => /FRMS refers/, { "SITE" => [0] * 10 } => /SITE, OBJS or MAPS refers/,
      { "OBJS" => [1, 0, 0, 999, 0] } => /OBJS refers/, { "OBJS" => [99, 0, 0, 0, 0] } => /SITE, OBJS or MAPS refers/,
      { "OAGE" => [1, 0, 1, 1, 0] } => /OAGE refers/, { "MMAP" => [0, 0, 0, 0] } => /MMAP does not match/,
      { "MAPS" => [1, 99, 1, 1] } => /SITE, OBJS or MAPS refers/, { "COLD" => [1] } => /COLD/,
      { "NODE" => (0..2048).flat_map { |outer| [outer, 1] } } => /limit of 2048 frames/ }.each do |tables, pattern|
      assert_invalid pattern, builder.bytes(tables.transform_values { |numbers| numbers.pack("w*") })
    end
    assert_invalid(/limit of 2000000 SITE/, builder.bytes("SITE" => "\x01" * 20_000_010))
    assert_invalid(/no AGES section/, builder.bytes("AGES" => nil))
    assert_invalid(/pid is no number/, builder.bytes("PROC" => "pid\0-1\0"))
    assert_invalid(/after its end/, "#{builder.bytes}x")
  end

  def test_numbers_of_every_length_are_read
    numbers = (0..64).flat_map { |bits| [(2**bits) - 1, 2**bits] }[0..-2] * 5
    sections = Mwrap::Snapshot.new(builder.bytes("NEW!" => numbers.pack("w*"))).sections

    assert_equal numbers, sections.numbers("NEW!", width: 1, limit: 1000)
  end

  def test_unknown_sections_and_keys_are_skipped
    bytes = SnapshotBuilder.new(novelty: "x") { |builder| typical(builder) }.bytes("NEW!" => "\xFF\xFF")

    assert_equal 71_540, Mwrap::Snapshot.new(bytes).live_bytes
  end

  # Whatever the damage, a snapshot is either refused, or adds up and can be drawn.
  def test_mutated_snapshots
    random = Random.new(Integer(ENV.fetch("MWRAP_FUZZ_SEED", 1)))
    sections = builder.sections
    outcomes = Array.new(Integer(ENV.fetch("MWRAP_FUZZ_RUNS", 1500))) do
      name = sections.keys.sample(random: random)
      bytes = builder.bytes(name => mutate(sections[name], random))
      bytes = mutate(bytes, random) if random.rand(8).zero?
      examine(Mwrap::Snapshot.new(bytes), random)
    end

    assert_operator outcomes.tally.values_at(:refused, :read).min, :>, outcomes.size / 10
  end

  private

  def builder
    @builder ||= SnapshotBuilder.new do |builder|
      typical(builder)
      native = [builder.native(SnapshotBuilder::INTERPRETER, 5), builder.native("/none/libx.so", 9, "ab")]
      builder.site(native.last, 1, native: native, thread: "worker")
      builder.site(builder.note("(other)"), 1, ruby: [builder.extension_method("X.y")], native: native)
    end
  end

  def assert_invalid(pattern, bytes)
    assert_match pattern, assert_raises(Mwrap::Snapshot::Invalid) { Mwrap::Snapshot.new(bytes).rows }.message
  end

  def mutate(bytes, random)
    bytes = bytes.b
    random.rand(1..3).times do
      replacement = [random.rand(6).chr, random.bytes(1), "", [random.rand(2**64)].pack("w")].sample(random: random)
      bytes[random.rand(bytes.size), 1] = replacement.b
    end
    bytes
  end

  def examine(snapshot, random)
    report = snapshot.report(by: Mwrap::Grouping::NAMES.sample(random: random))

    assert_equal snapshot.live_bytes, report.rows.sum(&:live_bytes)
    FORMATS.sample(random: random).new(report).write(StringIO.new("".b))
    refute_match(/[\p{Cc}&&[^\n]]/, report.to_s)
    :read
  rescue Mwrap::Snapshot::Invalid => e
    refute_includes e.message, "\n"
    :refused
  end
end
