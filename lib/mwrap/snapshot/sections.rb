# frozen_string_literal: true

module Mwrap
  class Snapshot
    # Splits a snapshot's bytes into sections. docs/snapshot-format.md describes them.
    class Sections
      VERSION = 1
      MAGIC = "mwrap snapshot "
      MAX_BYTES = 512 << 20
      MAX_SECTIONS = 1000
      HEADER_BYTES = 12
      CUT_SHORT = "the snapshot is cut short. Copy it again, or take a new one."

      # Stops early on a foreign file, which may be endless.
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

      def self.damaged(detail)
        raise Invalid, "the snapshot is damaged: #{detail}. Copy it again, or take a new one."
      end

      def initialize(bytes)
        @bytes = bytes.encoding == Encoding::BINARY ? bytes : bytes.b
        @extents = {}
        offset = first_line_length
        offset = add_section(offset) until @extents.key?("END.")
        Sections.damaged("there is more after its end") if offset < @bytes.bytesize
      end

      def key?(name) = @extents.key?(name)

      def fetch(name)
        offset, length = @extents[name] || Sections.damaged("it has no #{name} section")
        @bytes.byteslice(offset, length).to_s
      end

      # The section's numbers, flat. Their count and length are checked before any is made.
      def numbers(name, width:, limit:)
        payload = fetch(name)
        check_count(name, payload.count("\x00-\x7F"), width, limit)
        Sections.damaged("#{name} ends inside a record") if (payload.getbyte(-1) || 0) > 0x7F
        decode(payload) || Sections.damaged("#{name} has a number of more than 64 bits")
      end

      # The records of a section of text, in which a NUL ends each word.
      def words(name, width:, limit:)
        payload = fetch(name)
        count = payload.count("\0")
        check_count(name, count, width, limit)
        Sections.damaged("#{name} ends inside a record") unless payload.empty? || payload.end_with?("\0")
        payload.split("\0", -1).first(count).each_slice(width).to_a
      end

      private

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
  end
end
