# frozen_string_literal: true

module Mwrap
  class Attachment
    # A program or library in another process's memory. Its file may be in a container, or have
    # been replaced by an upgrade, and a call to an address from the wrong file would be fatal.
    class Image
      MAGIC = "\x7FELF\x02".b.freeze
      LOAD = 1
      DYNAMIC = 2
      STRINGS = 5
      SYMBOLS = 6
      GNU_HASH = 0x6ffffef5

      def initialize(pid, start)
        @memory = "/proc/#{pid}/mem"
        @start = start
        @addresses = {}
      end

      def read(address, format, size) = bytes(address, size).unpack(format).map { |number| Integer(number.to_s) }
      def extent = @start...(bias + loads.map { |_, address, size| address + size }.max.to_i)

      # Of an exported function or variable, or nil.
      def address_of(name)
        @addresses.fetch(name) { @addresses[name] = tables.key?(GNU_HASH) ? look_up(name) : nil }
      end

      private

      def bytes(address, size) = File.open(@memory, "rb") { |memory| memory.pread(size, address) }
      def word(address) = read(address, "L", 4).fetch(0)
      def loads = segments.select { |type, _, _| type == LOAD }
      def bias = @start - (loads.dig(0, 1).to_i & -4096)

      def segments
        @segments ||= begin
          header = bytes(@start, 5) == MAGIC ? read(@start, "@32Q@54SS", 64) : [0, 0, 0]
          Array.new(header.fetch(2)) do |n|
            fields = read(@start + header.fetch(0) + (header.fetch(1) * n), "L@16Q@40Q", 48)
            [fields.fetch(0), fields.fetch(1), fields.fetch(2)]
          end
        end
      end

      def dynamic_words
        segments.flat_map { |type, address, size| type == DYNAMIC ? read(bias + address, "Q*", size) : [] }
      end

      def tables = @tables ||= dynamic_words.each_slice(2).to_h { |entry| [entry.fetch(0), entry.fetch(1)] }

      # The loader has added the bias, except where the table of tables is read-only.
      def table(tag) = tables.fetch(tag).then { |address| address < bias ? address + bias : address }

      def look_up(name)
        candidates(name).each do |index|
          symbol = read(table(SYMBOLS) + (24 * index), "L@8Q", 16)
          found = bytes(table(STRINGS) + symbol.fetch(0), name.size + 1) == "#{name}\0"
          return bias + symbol.fetch(1) if found && symbol.fetch(1).positive?
        end
        nil
      end

      # One chain of the GNU hash table, whose last link is odd.
      def candidates(name)
        count, unhashed, filter_words = Array.new(3) { |n| word(table(GNU_HASH) + (4 * n)) }
        buckets = table(GNU_HASH) + 16 + (8 * filter_words.to_i)
        first = word(buckets + (4 * (hash_of(name) % count.to_i)))
        first.zero? ? [] : chain(buckets + (4 * (count.to_i - unhashed.to_i)), first)
      end

      def chain(links, first)
        last = first
        last += 1 while word(links + (4 * last)).even?
        (first..last).to_a
      end

      def hash_of(name) = name.bytes.inject(5381) { |hash, byte| ((hash * 33) + byte) & 0xffffffff }
    end
  end
end
