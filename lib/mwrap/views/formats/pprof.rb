# frozen_string_literal: true

require "zlib"
require_relative "../../support/terminal"

module Mwrap
  module Formats
    # A heap profile for pprof. The field numbers are those of its profile.proto.
    class Pprof
      SAMPLE_TYPES = { "alloc_objects" => "count", "alloc_space" => "bytes",
                       "inuse_objects" => "count", "inuse_space" => "bytes" }.freeze
      LABELS = %w[tag class kind].freeze
      DEFAULT_TYPES = { total: "alloc_space", allocations: "alloc_objects" }.freeze
      PROFILE = { sample_type: 1, sample: 2, mapping: 3, location: 4, function: 5, string_table: 6, time_nanos: 9,
                  period_type: 11, period: 12, comment: 13, default_sample_type: 14 }.freeze

      def initialize(report, notes: [])
        @report = report
        @notes = notes
        @strings = { "" => 0 }
        @locations = {}
        @functions = {}
        @labels = {}
        @profile = "".b
      end

      def write(io)
        add_heading
        add_process
        @report.labelled_sums.each { |frames, labels, sum| add_sample(frames, labels, sum) }
        @strings.each_key { |text| add(:string_table, Terminal.escape(text)) }
        io << Zlib.gzip(@profile)
      end

      private

      def add(field, bytes) = @profile << Protobuf.bytes(PROFILE.fetch(field), bytes)
      def add_number(field, value) = @profile << Protobuf.number(PROFILE.fetch(field), value)
      def add_record(field, values) = @profile << Protobuf.record(PROFILE.fetch(field), values)
      def string(text) = @strings[text] ||= @strings.size

      def add_heading
        SAMPLE_TYPES.each { |type, unit| add_record(:sample_type, { 1 => string(type), 2 => string(unit) }) }
        add_record(:period_type, { 1 => string("space"), 2 => string("bytes") })
        add_number(:default_sample_type, string(DEFAULT_TYPES.fetch(@report.sort, "inuse_space")))
        (@notes | @report.notes).each { |note| add_number(:comment, string(note)) }
      end

      # The mapping claims to have functions, files and lines already, so that pprof does not look for a binary.
      def add_process
        facts = @report.snapshots.fetch(0).facts
        add_number(:time_nanos, facts.number("time") * 1_000_000)
        add_number(:period, [facts.number("sample"), 1].max)
        add_record(:mapping, { 1 => 1, 5 => string("ruby"), 7 => 1, 8 => 1, 9 => 1 })
      end

      def add_sample(frames, labels, sum)
        values = [sum.allocations, sum.total_bytes, sum.live_blocks + sum.objects, sum.memory_bytes]
        return if values.all?(0)

        stack = frames.map { |frame| location(frame) }.join
        add(:sample, Protobuf.bytes(1, stack) << Protobuf.packed(2, values) << encoded(labels))
      end

      def encoded(labels)
        @labels[labels] ||= LABELS.zip(labels).filter_map do |key, value|
          Protobuf.record(3, { 1 => string(key), 2 => string(value.to_s) }) if value
        end.join
      end

      # Returns the location's id as a varint. That is cached, because deep stacks repeat it millions of times.
      def location(frame)
        @locations[frame.label] ||= begin
          id = @locations.size + 1
          line = Protobuf.record(4, { 1 => function(frame), 2 => frame.line || 0 })
          add(:location, Protobuf.number(1, id) << Protobuf.number(2, 1) << address(frame) << line)
          Protobuf.varint(id)
        end
      end

      # Grafana's scraper subtracts each profile from the next, and knows a stack by its addresses alone.
      def address(frame) = Protobuf.number(3, (Zlib.crc32(frame.label) << 31) ^ Zlib.crc32(frame.label.b.reverse))

      # The system name is left out, or pprof would take "<main>" for a C++ template and remove it.
      def function(frame)
        name = string(frame.name || frame.label)
        file = string(frame.file || frame.object || "")
        @functions[[name, file]] ||= @functions.size.next.tap do |id|
          add_record(:function, { 1 => id, 2 => name, 4 => file })
        end
      end
    end

    # The subset of Protocol Buffers that pprof needs. Each method returns encoded bytes.
    module Protobuf
      def self.varint(number)
        number &= 0xFFFF_FFFF_FFFF_FFFF if number.negative? || number.bit_length > 64
        bytes = "".b
        while number > 0x7F
          bytes << ((number & 0x7F) | 0x80)
          number >>= 7
        end
        bytes << number
      end

      def self.number(field, value) = varint(field << 3) << varint(value)
      def self.bytes(field, value) = varint((field << 3) | 2) << varint(value.bytesize) << value.b
      def self.packed(field, values) = bytes(field, values.map { |value| varint(value) }.join)

      # A nested message whose fields are all numbers. `values` maps field numbers to them.
      def self.record(field, values) = bytes(field, values.map { |inner, value| number(inner, value) }.join)
    end
  end
end
