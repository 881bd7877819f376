# frozen_string_literal: true

# Reads a snapshot as the comment in ext/mwrap/snapshot/snapshot.h specifies, to hold the writer against that.
class RawSnapshot
  Site = Struct.new(:place, :ruby, :native, :tag, :thread, :total, :allocations, :frees, :peak, :temporary, :ages) do
    def live_bytes = ages.values.sum(&:first)
    def live_blocks = ages.values.sum(&:last)
  end

  Objects = Struct.new(:place, :ruby, :tag, :class_name, :peak, :ages) do
    def bytes = ages.values.sum(&:first)
    def count = ages.values.sum { |figures| figures[1] }
  end
  Mapping = Struct.new(:place, :ruby, :mapped, :resident, :native, :tag, :thread, :peak)

  attr_reader :facts, :sites

  def initialize(path)
    @sections = sections_of(File.binread(path))
    @facts = @sections.fetch("PROC").split("\0", -1).each_slice(2).to_h { |key, value| [key, value] }
    text = @sections.fetch("TEXT").dup
    @strings = [nil, *records("STRS", 1).map { |(length)| text.slice!(0, length) }]
    @frames = [nil, *records("FRMS", 4)]
    @nodes = [nil, *records("NODE", 2)]
    @sites = records("SITE", 10).map { |record| site(*record) }
    records("AGES", 4).each { |site, age, *figures| @sites.fetch(site - 1).ages[age] = figures }
  end

  def at(place) = sites.select { |site| site.place == place }
  def largest = sites.max_by(&:live_bytes)

  def objects
    all = records("OBJS", 5).map do |place, ruby, tag, name, peak|
      Objects.new(frame(place), stack(ruby), @strings[tag], @strings[name], peak, {})
    end
    records("OAGE", 5).each { |site, age, *figures| all.fetch(site - 1).ages[age] = figures }
    all
  end

  def mappings
    records("MAPS", 4).zip(records("MMAP", 4)).map do |(place, ruby, *sizes), (native, tag, thread, peak)|
      Mapping.new((frame(place) unless place.zero?), stack(ruby), *sizes, stack(native), @strings[tag],
                  @strings[thread], peak)
    end
  end

  private

  def sections_of(bytes)
    raise "not a snapshot" unless bytes.delete_prefix!("mwrap snapshot 1\n") && bytes.end_with?("END.#{"\0" * 8}")

    sections = {}
    until bytes.empty?
      name, length = bytes.slice!(0, 12).unpack("a4Q>")
      sections[name] = bytes.slice!(0, length)
    end
    sections
  end

  def records(name, length) = @sections.fetch(name).unpack("w*").each_slice(length).to_a

  def site(place, ruby, native, *rest)
    Site.new(frame(place), stack(ruby), stack(native), *@strings.values_at(*rest.shift(2)), *rest, {})
  end

  # Innermost first.
  def stack(node)
    Enumerator.produce(node) { |inner| @nodes[inner].first }.take_while(&:positive?).map { |n| frame(@nodes[n].last) }
  end

  def frame(number)
    kind, file, position, name = @frames.fetch(number)
    case kind
    when 1 then ["#{@strings[file]}:#{(position >> 1) ^ -(position & 1)}", *@strings[name]].join(" ")
    when 4 then "#{@strings[file]}+#{position.to_s(16)}"
    else @strings.fetch(name)
    end
  end
end
