# frozen_string_literal: true

require_relative "../../snapshot/frames"
require_relative "../../snapshot/snapshot"
require_relative "../memory/memory"

module Mwrap
  module Growth
    # One snapshot, reduced to what growth is judged by, so that many can be kept.
    class Reading
      # The key of the sum of all rows.
      TOTAL = :total
      # No smaller row can be a finding, so it needs no more than its size.
      LEAST_BYTES = 16 << 10
      # What has outlived only one GC may be garbage that has not been swept yet.
      SURVIVOR_AGE = 2
      # The work that making one object counts as, in bytes.
      OBJECT_BYTES = 40
      FACTS = %w[time rss last_major allocated objects_made gcs memory rows explained sample objects floor].freeze

      # A row's bytes, with the variance that sampling gives them, and the same without its objects.
      Size = Struct.new(:bytes, :variance, :bytes_without_objects, :variance_without_objects, :nonresident_bytes) do
        # @implements Size
        def self.of(bytes, variance = 0, nonresident = 0) = new(bytes, variance, bytes, variance, nonresident)
        def without_objects = Size.of(bytes_without_objects, variance_without_objects, nonresident_bytes)
        def objects = Size.new(object_bytes, variance - variance_without_objects, 0, 0, 0)
        def object_bytes = bytes - bytes_without_objects
        def resident_bytes = bytes_without_objects - nonresident_bytes

        def +(other) = Size.new(*to_a.zip(other.to_a).map(&:sum))

        def with_objects_of(other)
          Size.new(bytes_without_objects + other.object_bytes,
                   variance_without_objects + other.variance - other.variance_without_objects,
                   bytes_without_objects, variance_without_objects, nonresident_bytes)
        end

        def resident
          Size.of(resident_bytes, variance_without_objects * resident_bytes / [bytes_without_objects, 1].max)
        end
      end
      # The Size of all that a row holds, of what has survived a GC, and of what has survived a major one.
      Sizes = Struct.new(:all, :aged, :settled)
      # The bytes of a row's blocks of any age, and the number of those that are too young to count.
      Blocks = Struct.new(:bytes, :young)

      # `facts` has an Integer for each of FACTS. `parts` is the breakdown of the RSS, if there is one.
      attr_reader :facts, :parts, :bytes
      # Each large row's Blocks, if the reading has a least age.
      attr_reader :blocks

      # The block gives each site's key, or nil to leave it out. With no block, the reading has no rows.
      def self.of(snapshot, min_age: 0, &key) = Reader.new(snapshot, min_age, key).reading

      def initialize(facts, parts, bytes, sizes = {}, blocks = {})
        @facts = facts
        @parts = parts
        @bytes = bytes
        @sizes = sizes
        @blocks = blocks
      end

      def time = facts.fetch("time")
      def rss = facts.fetch("rss")
      def last_major = facts.fetch("last_major")

      # A reading that was stored keeps only its largest rows, and any other may have had up to its floor.
      def [](key) = bytes.fetch(key) { facts.fetch("floor") }

      def sizes(key) = @sizes[key] || Size.of(self[key]).then { |size| Sizes.new(size, size, size) }

      def resident(key) = @sizes[key]&.then { |sizes| sizes.all.resident_bytes } || self[key]

      # The bytes of a row's blocks that were too young to count.
      def young_bytes(key) = [blocks[key]&.bytes.to_i - sizes(key).all.bytes_without_objects, 0].max

      # `allocated` can fall, because Mwrap.reset sets the totals back to zero.
      def work_since(earlier)
        allocated = facts.fetch("allocated") - earlier.facts.fetch("allocated")
        (allocated.negative? ? facts.fetch("allocated") : allocated) + object_work_since(earlier)
      end

      def object_work_since(earlier)
        [facts.fetch("objects_made") - earlier.facts.fetch("objects_made"), 0].max * OBJECT_BYTES
      end
    end

    # Makes the Reading of a snapshot.
    class Reader
      def initialize(snapshot, min_age, key)
        @snapshot = snapshot
        @min_age = min_age
        @key = key
        @keys = []
        @sums = {}
        @frames = Frames.new(snapshot.contents, Symbolizer.new)
        @sample = snapshot.facts.number("sample")
      end

      def reading
        all = sums(0)
        large = all.select { |_, sum| sum.memory_bytes >= Reading::LEAST_BYTES }
        aged = sums(Reading::SURVIVOR_AGE)
        settled = sums(@snapshot.facts.number("settled_age"))
        sizes = large.to_h { |key, sum| [key, Reading::Sizes.new(size(sum), size(aged[key]), size(settled[key]))] }
        Reading.new(facts, parts, all.transform_values(&:memory_bytes), sizes, blocks)
      end

      private

      def key(site)
        return if @frames.fixed?(site)

        @keys[site] ||= @key&.call(site)
      end

      def sums(age) = tally([age, @min_age].max)

      def tally(min_age)
        @sums[min_age] ||= begin
          tally = Tally.new(min_age: min_age)
          tally.add(@snapshot.contents) { |site| key(site) } if @key
          tally.sums.merge(Reading::TOTAL => Tally.sum(tally.sums.values))
        end
      end

      def blocks
        return {} if @min_age.zero?

        tally(0).select { |_, sum| sum.live_bytes >= Reading::LEAST_BYTES }.to_h do |key, sum|
          [key, Reading::Blocks.new(sum.live_bytes, sum.live_blocks - sums(0)[key]&.live_blocks.to_i)]
        end
      end

      def size(sum)
        return Reading::Size.of(0) unless sum

        variance = sum.live_bytes * @sample
        Reading::Size.new(sum.memory_bytes, variance + sum.object_variance, sum.memory_bytes - sum.object_bytes,
                          variance, sum.nonresident_bytes)
      end

      def facts
        total = @snapshot.total
        gc = @snapshot.gc
        %w[time rss last_major sample].to_h { |key| [key, @snapshot.facts.number(key)] }.merge(
          "objects" => @snapshot.facts.number("focus").nonzero? || @snapshot.facts.number("objects"),
          "floor" => 0, "gcs" => gc.fetch(:count, 0), "rows" => tally(0).fetch(Reading::TOTAL).memory_bytes,
          "allocated" => @snapshot.contents.allocated_bytes, "objects_made" => gc.fetch(:total_allocated_objects, 0),
          "memory" => total.memory_bytes, "explained" => total.resident_bytes
        )
      end

      def parts
        @snapshot.memory.parts.transform_keys(&:name)
      rescue Memory::Missing
        {}
      end
    end
  end
end
