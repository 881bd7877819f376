# frozen_string_literal: true

require_relative "format"

module Mwrap
  class Snapshot
    # A snapshot's tables, validated. They stay flat Arrays of numbers, because an object for each of a million nodes
    # would cost more than the whole report. Record 0 of each is all zeros, and means "none". The sites are those of
    # blocks, then those of objects, and last those of mappings.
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
      MAX_SITES = 2_000_000

      attr_reader :facts, :frames, :nodes, :sites, :ages, :block_sites

      def initialize(sections, facts)
        @facts = facts
        @text = sections.fetch("TEXT")
        total = 0
        @string_ends = table(sections, "STRS", 1, 8_000_000).map { |length| total += length }
        Sections.damaged("its strings do not add up") if total != @text.bytesize
        @frames = table(sections, "FRMS", 4, 8_000_000).freeze
        @nodes = table(sections, "NODE", 2, 8_000_000).freeze
        @ages = table(sections, "AGES", 4, 32_000_000).freeze
        read_sites(sections)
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
      def in_extension?(site) = kind(frame_of(ruby(site))) == EXTENSION_METHOD
      def peak_bytes(site) = @sites[(site * SITE_WIDTH) + SITE_FIGURES + 3]
      def allocated_bytes = (1..@block_sites).sum { |site| @sites[(site * SITE_WIDTH) + SITE_FIGURES] }
      def mapped_sites = (@block_sites + @classes.size)..site_count
      def mapped_bytes = @resident.sum
      def nonresident_bytes(site) = @nonresident.fetch(site, 0)

      # The kind of memory that a site has: :malloc, :object or :mapped.
      def kind_of(site)
        return :malloc if site <= @block_sites

        site - @block_sites < @classes.size ? :object : :mapped
      end

      # For a site of objects, the string that names their class.
      def class_name(site) = @classes.fetch(site - @block_sites)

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
      # A caller with many stacks lends an empty Array as `unknown`, to save making one for each.
      def fold_stack(node, known, unknown = [])
        until (value = known[node])
          unknown << node
          node = caller_of(node)
        end
        while (inner = unknown.pop)
          value = known[inner] = yield(value, frame_of(inner))
        end
        value
      end

      # Returns three Arrays indexed by site: its bytes, its count of blocks or objects, and the variance of its
      # objects' bytes. A mapping has no age, and always counts.
      def live(min_age)
        bytes = Array.new(site_count + 1, 0)
        counts = bytes.dup
        variances = bytes.dup
        Native.add_ages(@ages, min_age, bytes, counts)
        add_objects(min_age, bytes, counts, variances)
        bytes[@block_sites + @classes.size, @resident.size] = @resident
        [bytes, counts, variances]
      end

      # A copy for groupings, whose sites are these records: each starts with a place and a Ruby stack.
      def with_sites(name, records)
        sites = [[0, 0], *records].flat_map { |record| record.first(2) + Array.new(SITE_WIDTH - 2, 0) }
        check_table(name, sites, [1..frame_count, 0..node_count] + Array.new(SITE_WIDTH - 2))
        dup.tap { |copy| copy.sites = sites }.freeze
      end

      def inspect = "#<#{self.class} #{site_count} sites>"

      protected

      attr_writer :sites

      private

      def table(sections, name, width, limit) = sections.numbers(name, width: width, limit: limit, zeros: width)

      # Older files lack these sections.
      def optional(sections, name, width, limit = MAX_SITES)
        sections.key?(name) ? table(sections, name, width, limit) : Array.new(width, 0)
      end

      def read_sites(sections)
        @sites = table(sections, "SITE", SITE_WIDTH, MAX_SITES)
        @block_sites = site_count
        @nonresident = optional(sections, "COLD", 2).each_slice(2).to_h { |pair| [pair.fetch(0), pair.fetch(1)] }
        read_objects(sections)
        read_mappings(sections)
        @sites.freeze
      end

      def read_objects(sections)
        objects = optional(sections, "OBJS", 5)
        @object_ages = optional(sections, "OAGE", 5, 32_000_000).freeze
        @classes = objects.each_slice(5).map { |record| record.fetch(3) }
        5.step(objects.size - 1, 5) do |at|
          @sites.push(objects[at], objects[at + 1], 0, objects[at + 2], 0, 0, 0, 0, objects[at + 4], 0)
        end
      end

      # A mapping with no place was made under Mwrap.quiet, and is in no row.
      def read_mappings(sections)
        maps = optional(sections, "MAPS", 4)
        more = sections.key?("MMAP") ? optional(sections, "MMAP", 4) : Array.new(maps.size, 0)
        Sections.damaged("MMAP does not match MAPS") if more.size != maps.size
        placed = maps.each_slice(4).zip(more.each_slice(4)).reject { |record, _| record.fetch(0).zero? }
        @resident = placed.map { |record, additions| add_mapping(record, additions.to_a) }
      end

      # Returns its resident bytes.
      def add_mapping(record, additions)
        @sites.push(*record.first(2), *additions.first(3), 0, 0, 0, additions.fetch(3), 0)
        record.fetch(3)
      end

      def add_objects(min_age, bytes, counts, variances)
        ages = @object_ages
        5.step(ages.size - 1, 5) do |at|
          next if ages[at + 1] < min_age

          site = @block_sites + ages[at]
          bytes[site] += ages[at + 2]
          counts[site] += ages[at + 3]
          variances[site] += ages[at + 4].abs2
        end
      end

      # Checks every reference once, so that no view has to.
      def validate
        strings = 0..string_count
        frames = 1..frame_count
        nodes = 0..node_count
        check_table("FRMS", @frames, [RUBY..NOTE, strings, nil, strings])
        check_table("NODE", @nodes, [nil, frames])
        check_table("SITE, OBJS or MAPS", @sites, [frames, nodes, nodes, strings, strings, nil, nil, nil, nil, nil])
        check_table("AGES", @ages, [1..@block_sites, nil, nil, nil])
        check_table("OBJS", @classes, [strings])
        check_table("OAGE", @object_ages, [1..(@classes.size - 1), nil, nil, nil, nil])
        check_tree
      end

      def check_table(name, table, ranges)
        ranges.each_with_index do |range, column|
          next if range.nil? || Native.within?(table, ranges.size + column, ranges.size, range.begin, range.end)

          Sections.damaged("#{name} refers to something that is not there")
        end
      end

      def check_tree
        depth = Native.deepest_stack(@nodes) || Sections.damaged("a stack calls itself")
        raise Invalid, "a stack is over the limit of #{MAX_DEPTH} frames." if depth > MAX_DEPTH
      end
    end
  end
end
