# frozen_string_literal: true

require "zlib"
require_relative "../../support/extension"
require_relative "../../support/terminal"
require_relative "stack_text"

module Mwrap
  module Formats
    # A heap profile for pprof. The field numbers are those of its profile.proto.
    class Pprof
      SAMPLE_TYPES = { "alloc_objects" => "count", "alloc_space" => "bytes",
                       "inuse_objects" => "count", "inuse_space" => "bytes" }.freeze
      LABELS = %w[tag class kind].freeze
      PLAIN_BLOCKS = [nil, nil, :malloc].freeze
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
        # Used again for each sample, since the GC may be off.
        @numbers = "".b
        @sample = "".b
      end

      def write(io)
        add_heading
        add_process
        add_samples
        @strings.each_key { |text| add(:string_table, Terminal.escape(text)) }
        io << Zlib.gzip(@profile, level: Zlib::BEST_SPEED)
      end

      private

      def add(field, value) = Native.append_field(@profile, PROFILE.fetch(field), value)
      def string(text) = @strings[text] ||= @strings.size

      # `values` maps the numbers of fields to Integers and Strings.
      def message(values) = "".b.tap { |bytes| values.each { |field, value| Native.append_field(bytes, field, value) } }

      def add_heading
        SAMPLE_TYPES.each { |type, unit| add(:sample_type, message(1 => string(type), 2 => string(unit))) }
        add(:period_type, message(1 => string("space"), 2 => string("bytes")))
        add(:default_sample_type, string(DEFAULT_TYPES.fetch(@report.sort, "inuse_space")))
        (@notes | @report.notes).each { |note| add(:comment, string(note)) }
      end

      # The mapping claims to have functions, files and lines already, so that pprof does not look for a binary.
      def add_process
        facts = @report.snapshots.fetch(0).facts
        add(:time_nanos, facts.number("time") * 1_000_000)
        add(:period, [facts.number("sample"), 1].max)
        add(:mapping, message(1 => 1, 5 => string("ruby"), 7 => 1, 8 => 1, 9 => 1))
      end

      def add_samples
        sums = @report.labelled_sums
        stacks = StackText.new(@report.tree, "".b) { |frame| location(frame) }
        sums.each do |key, sum|
          next add_sample(stacks, key, PLAIN_BLOCKS, sum) unless key.is_a?(Array)

          add_sample(stacks, key.fetch(0), key.drop(1), sum)
        end
      end

      def add_sample(stacks, key, labels, sum)
        values = [sum.allocations, sum.total_bytes, sum.live_blocks + sum.objects, sum.memory_bytes]
        return if values.all?(0)

        Native.append_field(@sample.clear, 1, stacks.append(@numbers.clear, key))
        Native.append_field(@sample, 2, Native.append_varints(@numbers.clear, values))
        add(:sample, @sample << (labels.equal?(PLAIN_BLOCKS) ? plain : encoded(labels)))
      end

      # Looking an Array up in a Hash is slow, and most samples have these labels.
      def plain = @plain ||= encoded(PLAIN_BLOCKS)

      def encoded(labels)
        @labels[labels] ||= LABELS.zip(labels).filter_map do |key, value|
          message(3 => message(1 => string(key), 2 => string(value.to_s))) if value
        end.join
      end

      # Returns the location's id as a varint.
      def location(frame)
        @locations[frame.label] ||= begin
          id = @locations.size + 1
          line = message(1 => function(frame), 2 => frame.line || 0)
          add(:location, message(1 => id, 2 => 1, 3 => address(frame), 4 => line))
          Native.append_varints("".b, [id])
        end
      end

      # Grafana's scraper subtracts each profile from the next, and knows a stack by its addresses alone.
      def address(frame) = (Zlib.crc32(frame.label) << 31) ^ Zlib.crc32(frame.label.b.reverse)

      # The system name is left out, or pprof would take "<main>" for a C++ template and remove it.
      def function(frame)
        name = string(frame.name || frame.label)
        file = string(frame.file || frame.object || "")
        @functions[(name << 31) | file] ||= @functions.size.next.tap do |id|
          add(:function, message(1 => id, 2 => name, 4 => file))
        end
      end
    end
  end
end
