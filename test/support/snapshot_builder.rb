# frozen_string_literal: true

# Writes snapshots as ext/mwrap/snapshot/snapshot.h specifies, for figures that no real process would repeat.
class SnapshotBuilder
  INTERPRETER = "/opt/ruby/lib/libruby.so.3.4"
  FACTS = { pid: 100, host: "example", started: 1_700_000_000_000, time: 1_700_000_000_000, occasion: "call",
            title: "ruby app.rb", rss: 64 << 20, sample: 0, stack: 1024, native: 0, folder: "/srv/app",
            program: "ruby", executable: "/opt/ruby/bin/ruby", interpreter: INTERPRETER,
            "library.0": "/opt/ruby/lib/ruby/3.4.0", "gc.count": 7 }.freeze

  attr_reader :tables

  def initialize(**facts)
    @facts = FACTS.merge(facts)
    @strings = {}
    @frames = {}
    @nodes = {}
    @tables = { "FRMS" => [], "NODE" => [], "SITE" => [], "AGES" => [] }
    yield self if block_given?
  end

  def line(path, line, name = nil) = frame(1, path, line.negative? ? (-2 * line) - 1 : 2 * line, name)
  def core_method(name) = frame(2, nil, 0, name)
  def extension_method(name) = frame(3, nil, 0, name)
  def native(path, position, build_id = nil) = frame(4, path, position, build_id)
  def note(text) = frame(5, nil, 0, text)
  def node(outer, frame) = @nodes[(outer << 30) | frame] ||= @tables["NODE"].push(outer, frame).size / 2

  # Stacks are nodes, or frames from the outermost. `live` is bytes, or { age => [bytes, blocks] }.
  # `totals` are total bytes, allocations, frees, peak bytes and temporary.
  def site(place, live, totals: nil, **details)
    ages = live.is_a?(Hash) ? live : { 0 => [live, 1] }
    totals ||= [ages.values.sum(&:first), ages.values.sum(&:last), 0, 0, 0]
    sites = @tables["SITE"].push(place, stack(details[:ruby]), stack(details[:native]), string(details[:tag]),
                                 string(details[:thread]), *totals)
    ages.each { |age, figures| @tables["AGES"].push(sites.size / 10, age, *figures) }
  end

  # `ages` is { age => [bytes, objects, standard error] }.
  def objects(place, class_name, ages, tag: nil)
    sites = (@tables["OBJS"] ||= []).push(place, 0, string(tag), string(class_name), 0)
    ages.each { |age, figures| (@tables["OAGE"] ||= []).push(sites.size / 5, age, *figures) }
  end

  def mapping(place, mapped, resident) = (@tables["MAPS"] ||= []).push(place, 0, mapped, resident)

  # A run whose peak is all blocks from one place.
  def run(tag, place, peak, finished: true, unsure: 0)
    (@tables["HELD"] ||= []).push(place, 0, 0, peak, 0)
    (@tables["RUNS"] ||= []).push(string(tag), 0, finished ? 1 : 0, @facts[:time], 1_500_000, @facts[:time], peak, 0,
                                  peak, unsure, 1)
    (@tables["TAGS"] ||= []).push(string(tag), 1, peak, peak) if finished
  end

  # Of the last site of blocks.
  def nonresident(bytes) = (@tables["COLD"] ||= []).push(@tables["SITE"].size / 10, bytes)

  def sections
    { "PROC" => @facts.flatten.map { |word| "#{word}\0".b }.join, "STRS" => @strings.keys.map(&:bytesize).pack("w*"),
      "TEXT" => @strings.keys.join, **@tables.transform_values { |numbers| numbers.pack("w*") } }
  end

  # A real snapshot's bytes with other facts. The checksums are left as they were.
  def self.relabel(bytes, **facts)
    start = bytes.index("PROC") + 12
    length = bytes.unpack1("Q>", offset: start - 8)
    words = bytes[start, length].split("\0", -1)[0..-2].each_slice(2).to_h.merge(facts.transform_keys(&:name))
    payload = words.flatten.map { |word| "#{word}\0".b }.join
    [bytes[0, start - 8], payload.bytesize, payload, bytes[(start + length)..]].pack("a*Q>a*a*")
  end

  # The sections of a breakdown of the RSS, for #bytes.
  def self.breakdown(**parts)
    all = { allocator: "glibc", rss: 100_000_000, malloc: 90_000_000, live: 1_000_000, rounding: 0, heap_pages: 0,
            jit: 0, stacks: 0, mapped: 0, files: 10_000_000, mwrap: 0, **parts }
    { "PART" => all.flatten.map { |word| "#{word}\0" }.join, "MAPS" => "", "FILE" => "" }
  end

  def bytes(replaced = {})
    all = sections.merge(replaced, { "END." => "" }).compact
    "mwrap snapshot 1\n".b + all.map { |name, payload| [name, payload.bytesize, payload].pack("a4Q>a*") }.join
  end

  private

  def string(text) = text ? @strings[text.b] ||= @strings.size + 1 : 0
  def stack(frames) = frames.is_a?(Array) ? frames.inject(0) { |outer, frame| node(outer, frame) } : frames.to_i

  def frame(kind, file, position, name)
    record = [kind, string(file), position, string(name)]
    @frames[record] ||= @tables["FRMS"].concat(record).size / 4
  end
end
