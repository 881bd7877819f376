# frozen_string_literal: true

require_relative "../support/extension"
require_relative "../support/terminal"

module Mwrap
  class Snapshot
    # Splits a snapshot's bytes into sections. ext/mwrap/snapshot/snapshot.h describes them.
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
      # `zeros` come first: adding them later would copy the whole table.
      def numbers(name, width:, limit:, zeros: 0)
        payload = fetch(name)
        count = payload.count("\x00-\x7F")
        check_count(name, count, width, limit)
        Sections.damaged("#{name} ends inside a record") if (payload.getbyte(-1) || 0) > 0x7F
        Native.unpack_numbers(("\0".b * zeros) << payload, zeros + count) ||
          Sections.damaged("#{name} has a number of more than 64 bits")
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

      def first_line_length
        raise Invalid, "the file is empty, not a snapshot." if @bytes.empty?
        raise Invalid, CUT_SHORT if "#{MAGIC}#{VERSION}".start_with?(@bytes)

        line = @bytes.byteslice(0, 32).to_s[/\A#{MAGIC}[1-9]\d*\n/o]
        raise Invalid, "a core can be read only by a command, and from a regular file." if @bytes.start_with?("\x7FELF")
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
      NUMBERS = %w[pid started time rss peak bookkeeping sample dropped_blocks dropped_bytes stacks_left_out objects
                   objects_lost last_major settled_age gc_disabled].freeze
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
      def at_exit? = text("occasion") == "exit"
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
  end
end
