# frozen_string_literal: true

require_relative "../support/terminal"

module Mwrap
  class Snapshot
    # Splits a snapshot's bytes into sections. docs/snapshot-format.md describes them.
    class Sections
      VERSION = 1
      MAGIC = "mwrap snapshot "
      MAX_BYTES = 512 << 20
      MAX_SECTIONS = 1000
      HEADER_BYTES = 12
      HEAD_BYTES = 16 << 10
      SUMS_BYTES = 12
      CUT_SHORT = "the snapshot is cut short. Copy it again, or take a new one."

      # Stops at once if the file does not start like a snapshot, since it may be endless.
      def self.read(path)
        File.open(path, "rb") do |file|
          bytes = file.read(MAGIC.size) || +""
          while bytes.start_with?(MAGIC) && (more = file.read(1 << 20))
            bytes << more
            next if bytes.bytesize <= MAX_BYTES

            raise Invalid, "the snapshot is over the limit of #{MAX_BYTES >> 20} MiB. Record with a smaller --stack."
          end
          bytes.freeze
        end
      rescue SystemCallError => e
        raise Invalid, "cannot be read: #{Terminal.reason(e)}."
      end

      # The facts of a file. If it starts with them, as mwrap's own files do, the rest is neither read nor checked.
      def self.read_facts(path)
        head = File.binread(path, HEAD_BYTES).to_s
        begin
          new(head, last: "SUMS").facts
        rescue Invalid
          read_facts_without_sums(head) || new(read(path)).facts
        end
      rescue SystemCallError => e
        raise Invalid, "cannot be read: #{Terminal.reason(e)}."
      end

      def self.read_facts_without_sums(head)
        new(head, last: "PROC").facts
      rescue Invalid
        nil
      end
      private_class_method :read_facts_without_sums

      def self.damaged(detail)
        raise Invalid, "the snapshot is damaged: #{detail}. Copy it again, or take a new one."
      end

      # With another `last` than END., the bytes may be only the start of a snapshot.
      def initialize(bytes, last: "END.")
        @bytes = bytes.encoding == Encoding::BINARY ? bytes : bytes.b
        @extents = {}
        offset = first_line_length
        offset = add_section(offset) until @extents.key?(last)
        return unless last == "END."

        Sections.damaged("there is more after its end") if offset < @bytes.bytesize
        check_rest if key?("SUMS")
      end

      def facts = Facts.new(fetch("PROC"), (sums if key?("SUMS")))

      def key?(name) = @extents.key?(name)

      def fetch(name)
        offset, length = @extents[name] || Sections.damaged("it has no #{name} section")
        @bytes.byteslice(offset, length).to_s
      end

      # The section's numbers, in one flat Array. Their count and size are checked before they are decoded.
      def numbers(name, width:, limit:)
        payload = fetch(name)
        check_count(name, payload.count("\x00-\x7F"), width, limit)
        Sections.damaged("#{name} ends inside a record") if (payload.getbyte(-1) || 0) > 0x7F
        decode(payload) || Sections.damaged("#{name} has a number of more than 64 bits")
      end

      # The records of a text section, in which each word ends with a NUL.
      def words(name, width:, limit:)
        payload = fetch(name)
        count = payload.count("\0")
        check_count(name, count, width, limit)
        Sections.damaged("#{name} ends inside a record") unless payload.empty? || payload.end_with?("\0")
        payload.split("\0", -1).first(count).each_slice(width).to_a
      end

      private

      # The sums of the facts, of the rest of the file, and of the labels.
      def sums
        payload = fetch("SUMS")
        Sections.damaged("SUMS has the wrong length") if payload.bytesize != SUMS_BYTES
        Array.new(3) { |index| payload.unpack1("N", offset: 4 * index).to_i }
      end

      def check_rest
        rest = @bytes.byteslice((@extents.fetch("SUMS").first + 8)..).to_s
        Sections.damaged("its checksum does not match") if sums.fetch(1) != Native.crc32(rest)
      end

      def check_count(name, count, width, limit)
        raise Invalid, "the snapshot is over the limit of #{limit} #{name} records." if count > limit * width

        Sections.damaged("#{name} ends inside a record") if count % width != 0
      end

      def decode(payload)
        return if payload.tr("\x80-\xFF".b, "\x80".b).include?("\x80".b * 10)

        # @type var numbers: untyped
        numbers = payload.unpack("w*")
        numbers if (numbers.max || 0).bit_length <= 64
      end

      def first_line_length
        raise Invalid, "the file is empty, not a snapshot." if @bytes.empty?
        raise Invalid, CUT_SHORT if "#{MAGIC}#{VERSION}".start_with?(@bytes)

        line = @bytes.byteslice(0, 32).to_s[/\A#{MAGIC}[1-9]\d*\n/o]
        raise Invalid, "not an mwrap snapshot. Make one with `mwrap --out DIR COMMAND`." unless line

        version = line.delete_prefix(MAGIC).to_i
        return line.size if version <= VERSION

        raise Invalid, "the snapshot has format #{version}, and this mwrap reads up to #{VERSION}. Use a newer mwrap."
      end

      def add_section(offset)
        start = offset + HEADER_BYTES
        raise Invalid, CUT_SHORT if start > @bytes.bytesize

        name = @bytes.byteslice(offset, 4).to_s
        length = @bytes.byteslice(offset + 4, 8).to_s.bytes.inject(0) { |sum, byte| (sum << 8) | byte }
        raise Invalid, CUT_SHORT if start + length > @bytes.bytesize

        Sections.damaged("a section is repeated") if @extents.key?(name)
        Sections.damaged("it has over #{MAX_SECTIONS} sections") if @extents.size == MAX_SECTIONS
        @extents[name] = [start, length]
        start + length
      end
    end

    # What a snapshot says about its process: the PROC section.
    class Facts
      NUMBERS = %w[pid started time rss peak bookkeeping sample dropped_blocks dropped_bytes stacks_left_out].freeze
      # These have a sum of their own, so that a snapshot can be relabelled.
      LABELS = %w[pid started time occasion].freeze
      NUMBER = /\A\d{1,20}\z/
      MAX_BYTES = 16 << 20

      def initialize(payload, sums = nil)
        Sections.damaged("PROC is too long") if payload.bytesize > MAX_BYTES
        words = payload.split("\0", -1)
        Sections.damaged("PROC ends inside a record") unless words.pop == "" && words.size.even?
        @values = words.each_slice(2).to_h { |pair| [Terminal.utf8(pair.fetch(0)), pair.fetch(1).freeze] }.freeze
        @relabelled = sums ? checked_labels_sum(words, sums.fetch(0)) != sums.fetch(2) : false
        validate(sums)
        freeze
      end

      # Whether the pid, the times or the occasion have changed since the snapshot was written.
      def relabelled? = @relabelled

      def bytes(key) = @values.fetch(key, "")
      def text(key) = Terminal.utf8(bytes(key))
      def number(key) = bytes(key).to_i
      def identity = [bytes("host"), number("pid"), number("started")]
      def libraries = @values.keys.grep(/\Alibrary\./).map { |key| text(key) }.reject(&:empty?)

      def gc
        keys = @values.keys.select { |key| key.start_with?("gc.") && NUMBER.match?(bytes(key)) }
        keys.to_h { |key| [key.delete_prefix("gc.").to_sym, number(key)] }.freeze
      end

      private

      # Raises if a fact has changed, and returns the sum of the labels.
      def checked_labels_sum(words, facts_sum)
        others = "".b
        labels = "".b
        words.each_slice(2) do |pair|
          others << pair.fetch(0) << "\0"
          (LABELS.include?(pair.fetch(0)) ? labels : others) << pair.fetch(1) << "\0"
        end
        Sections.damaged("its checksum does not match") if Native.crc32(others) != facts_sum
        Native.crc32(labels)
      end

      def validate(sums)
        Sections.damaged("it has no SUMS section") if !sums && @values.key?("checksum")
        NUMBERS.each { |key| Sections.damaged("its #{key} is no number") unless NUMBER.match?(@values.fetch(key, "0")) }
      end
    end

    # A snapshot's tables, validated. They stay flat Arrays of numbers, because an object for each of a million nodes
    # would cost more than the whole report. Record 0 of each is all zeros, and means "none".
    class Contents
      RUBY = 1
      CORE_METHOD = 2
      EXTENSION_METHOD = 3
      NATIVE = 4
      NOTE = 5

      SITE_WIDTH = 10
      # The offset, in a site's record, of its total bytes, allocations, frees, peak bytes and temporary count.
      SITE_FIGURES = 5
      MAX_DEPTH = 2048

      attr_reader :facts, :frames, :nodes, :sites, :ages

      def initialize(sections, facts)
        @facts = facts
        @text = sections.fetch("TEXT")
        total = 0
        @string_ends = table(sections, "STRS", 1, 8_000_000).map { |length| total += length }
        Sections.damaged("its strings do not add up") if total != @text.bytesize
        @frames = table(sections, "FRMS", 4, 8_000_000)
        @nodes = table(sections, "NODE", 2, 8_000_000)
        @sites = table(sections, "SITE", SITE_WIDTH, 2_000_000)
        @ages = table(sections, "AGES", 4, 32_000_000)
        validate
        freeze
      end

      def string_count = @string_ends.size - 1
      def frame_count = (@frames.size / 4) - 1
      def node_count = (@nodes.size / 2) - 1
      def site_count = (@sites.size / SITE_WIDTH) - 1

      def bytes(string)
        return "" if string.zero?

        start = @string_ends[string - 1]
        @text.byteslice(start, @string_ends[string] - start).to_s
      end

      def text(string) = Terminal.utf8(bytes(string))

      def kind(frame) = @frames[frame * 4]
      def file(frame) = @frames[(frame * 4) + 1]
      def position(frame) = @frames[(frame * 4) + 2]
      def name(frame) = @frames[(frame * 4) + 3]
      def line(frame) = (position(frame) >> 1) ^ -(position(frame) & 1)

      def caller_of(node) = @nodes[node * 2]
      def frame_of(node) = @nodes[(node * 2) + 1]

      def place(site) = @sites[site * SITE_WIDTH]
      def ruby(site) = @sites[(site * SITE_WIDTH) + 1]
      def native(site) = @sites[(site * SITE_WIDTH) + 2]
      def tag(site) = @sites[(site * SITE_WIDTH) + 3]
      def thread(site) = @sites[(site * SITE_WIDTH) + 4]

      # A stack's frames, innermost first.
      def stack(node)
        frames = [] #: Array[Integer]
        until node.zero?
          frames << frame_of(node)
          node = caller_of(node)
        end
        frames
      end

      # Computes a value for a node from its caller's value and its own frame, which are yielded. `known`
      # caches the values by node, and must have one for node 0. Not recursive, as a fiber's stack is small.
      def fold_stack(node, known)
        unknown = [] #: Array[Integer]
        until known[node]
          unknown << node
          node = caller_of(node)
        end
        unknown.reverse_each.inject(known[node]) { |outer, inner| known[inner] = yield(outer, frame_of(inner)) }
      end

      # Returns two Arrays indexed by site: its live bytes and its live blocks.
      def live(min_age)
        bytes = Array.new(site_count + 1, 0)
        blocks = bytes.dup
        4.step(@ages.size - 1, 4) do |at|
          next if @ages[at + 1] < min_age

          bytes[@ages[at]] += @ages[at + 2]
          blocks[@ages[at]] += @ages[at + 3]
        end
        [bytes, blocks]
      end

      def inspect = "#<#{self.class} #{site_count} sites>"

      private

      def table(sections, name, width, limit)
        (Array.new(width, 0) + sections.numbers(name, width: width, limit: limit)).freeze
      end

      # Checks every reference once, so that no view has to.
      def validate
        strings = 0..string_count
        frames = 1..frame_count
        nodes = 0..node_count
        check_table("FRMS", @frames, [RUBY..NOTE, strings, nil, strings])
        check_table("NODE", @nodes, [nil, frames])
        check_table("SITE", @sites, [frames, nodes, nodes, strings, strings, nil, nil, nil, nil, nil])
        check_table("AGES", @ages, [1..site_count, nil, nil, nil])
        check_tree
      end

      def check_table(name, table, ranges)
        ranges.each_with_index do |range, column|
          next if range.nil? || within?(table, ranges.size, column, range)

          Sections.damaged("#{name} refers to something that is not there")
        end
      end

      # This loop and the next run once for each node, and `while` is three times as fast as a block.
      def within?(table, width, column, range)
        low = range.begin
        high = range.end
        at = width + column
        size = table.size
        at += width while at < size && table[at] >= low && table[at] <= high
        at >= size
      end

      def check_tree
        depths = Array.new(@nodes.size / 2, 0)
        node = 1
        while node < depths.size
          outer = @nodes[node * 2]
          Sections.damaged("a stack calls itself") if outer >= node
          depths[node] = depths[outer] + 1
          node += 1
        end
        raise Invalid, "a stack is over the limit of #{MAX_DEPTH} frames." if (depths.max || 0) > MAX_DEPTH
      end
    end
  end
end
