# frozen_string_literal: true

require "lib/report_helper"
require "zlib"

class ChecksumTest < ReportTest
  LABELS = %w[pid started time occasion].freeze

  def test_the_sums_are_as_the_format_describes_them
    facts, sums = %w[PROC SUMS].map { |name| real[payload(name)] }
    pairs = facts.scan(/([^\0]*\0)([^\0]*\0)/n)
    labels = pairs.select { |key, _| LABELS.include?(key.chop) }
    others = pairs.map { |pair| labels.include?(pair) ? pair.first : pair }

    assert_equal [others.join, real[(payload("SUMS").begin + 8)..], labels.map(&:last).join].map { Zlib.crc32(_1) },
                 sums.unpack("N3")
  end

  def test_any_flipped_bit_is_refused_unless_it_is_in_a_label
    random = Random.new(1)
    headers = extents.values.flat_map { |range| ((range.begin - 12)...range.begin).to_a }
    every_bit = [*0...17, *headers, *payload("SUMS")].product([*0..7])
    seeded = [*payload("PROC"), *Array.new(300) { random.rand(real.size) }].map { |at| [at, random.rand(8)] }

    (every_bit + seeded).each do |at, bit|
      snapshot = Mwrap::Snapshot.new(flipped(at, bit)).tap(&:contents)

      assert label_at?(at) && snapshot.facts.relabelled?, "bit #{bit} of byte #{at} went unnoticed"
    rescue Mwrap::Snapshot::Invalid
      next
    end
  end

  def test_each_command_refuses_a_flipped_bit
    write("good.mwrap", real)
    write("bad.mwrap", flipped(payload("AGES").begin + 2, 3))
    write("facts.mwrap", SnapshotBuilder.relabel(real, rss: 1))

    [%w[report bad.mwrap], %w[memory bad.mwrap], %w[diff good.mwrap bad.mwrap], %w[report facts.mwrap]]
      .each { |command| assert_refused(/damaged: its checksum does not match/, *command) }
  end

  def test_changed_labels_give_one_warning
    3.times { |pid| write("many/#{pid}.mwrap", SnapshotBuilder.relabel(real, pid: pid + 1)) }

    [%w[report many], %w[memory many], %w[diff many many]].each do |command|
      assert_one_line(%r{do not match their checksum in many/0.mwrap and 2 more}, succeed(*LAUNCHER, *command).err)
    end
    assert_empty report("out").err
  end

  def test_a_changed_label_among_intact_files_displaces_no_process
    write("out/late.mwrap", SnapshotBuilder.relabel(real, pid: 1, time: 1 << 42))
    result = report("out", "--format=json")

    assert_one_line(%r{skipped out/late.mwrap: .*checksum does not match}, result.err)
    assert_equal([Mwrap::Snapshot.new(real).pid], JSON.parse(result.out)["processes"].map { _1["pid"] })
  end

  private

  def real
    @real ||= succeed(*LAUNCHER, "--out", "out", RUBY, "--disable=gems", "-e0").then do
      File.binread(Dir.glob("#{folder}/out/*.mwrap").first)
    end
  end

  def extents
    @extents ||= {}.tap do |found|
      at = real.index("PROC")
      while at < real.size
        name, length = real.unpack("a4Q>", offset: at)
        found[name] = (at + 12)...(at += 12 + length)
      end
    end
  end

  def payload(name) = extents.fetch(name)
  def flipped(at, bit) = real.dup.tap { |bytes| bytes.setbyte(at, bytes.getbyte(at) ^ (1 << bit)) }
  def label_at?(at) = LABELS.include?(real[payload("PROC").begin...at].split("\0", -1)[-2])
end
