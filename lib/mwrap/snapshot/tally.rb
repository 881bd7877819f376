# frozen_string_literal: true

module Mwrap
  # Adds up the sites of one or more snapshots by key. Every table of live or total figures is made with this, but
  # for the flame graph, where an object for each stack would cost too much.
  class Tally
    # The sum of the sites that share a key. `live_bytes` are of blocks alone, and include `nonresident_bytes`.
    class Sum
      PARTS = %i[live_bytes object_bytes mapped_bytes].freeze

      attr_reader :live_bytes, :live_blocks, :total_bytes, :allocations, :frees, :peak_bytes, :temporary,
                  :object_bytes, :objects, :object_variance, :mapped_bytes, :nonresident_bytes

      def initialize
        @live_bytes = @live_blocks = @total_bytes = @allocations = @frees = @peak_bytes = @temporary = 0
        @object_bytes = @objects = @object_variance = @mapped_bytes = @nonresident_bytes = 0
      end

      def memory_bytes = @live_bytes + @object_bytes + @mapped_bytes
      def resident_bytes = memory_bytes - @nonresident_bytes

      # Whether enough was asked for and never used that a reader would miss it in the RSS.
      def partly_resident? = @nonresident_bytes.abs >= [1_000_000, @live_bytes.abs / 10].max

      def held
        { memory_bytes: memory_bytes, live_bytes: live_bytes, live_blocks: live_blocks, object_bytes: object_bytes,
          objects: objects, mapped_bytes: mapped_bytes, nonresident_bytes: nonresident_bytes }
      end

      def add_blocks(bytes, blocks, nonresident)
        @live_bytes += bytes
        @live_blocks += blocks
        @nonresident_bytes += nonresident
      end

      def add_objects(bytes, objects, variance)
        @object_bytes += bytes
        @objects += objects
        @object_variance += variance
      end

      def add_mappings(bytes) = @mapped_bytes += bytes

      # Adds what another Sum holds now.
      def <<(other)
        add_blocks(other.live_bytes, other.live_blocks, other.nonresident_bytes)
        add_objects(other.object_bytes, other.objects, other.object_variance)
        add_mappings(other.mapped_bytes)
        self
      end

      def add_totals(contents, site, sign)
        sites = contents.sites
        at = (site * Snapshot::Contents::SITE_WIDTH) + Snapshot::Contents::SITE_FIGURES
        @total_bytes += sites[at] * sign
        @allocations += sites[at + 1] * sign
        @frees += sites[at + 2] * sign
        @peak_bytes += sites[at + 3] * sign
        @temporary += sites[at + 4] * sign
      end
    end

    # The Sum of each key, in the order in which the keys first came.
    attr_reader :sums

    def self.total(contents, min_age: 0) = new(min_age: min_age).add(contents) { :all }.sums[:all] || Sum.new
    def self.sum(sums) = sums.each_with_object(Sum.new) { |one, total| total << one }

    # Only blocks and objects that have outlived `min_age` GCs are live. Without `totals`, only the live figures are
    # added, and sites that hold nothing are skipped. The block may make a subclass of Sum for a new key.
    def initialize(min_age: 0, totals: false, &new_sum)
      @min_age = min_age
      @totals = totals
      @new_sum = new_sum || ->(_key) { Sum.new }
      @sums = {}
    end

    # Yields each site, and the block returns its key, or nil to leave it out. A sign of -1 subtracts.
    def add(contents, sign: 1)
      live = contents.live(@min_age)
      bytes, counts, = live
      1.upto(contents.site_count) do |site|
        next unless @totals || counts[site] != 0 || bytes[site] != 0

        key = yield(site) or next
        sum = (@sums[key] ||= @new_sum.call(key))
        add_live(sum, contents, site, live, sign)
        sum.add_totals(contents, site, sign) if @totals
      end
      self
    end

    private

    # What is not resident is known by site and not by age, so it is capped at the blocks that count.
    def add_live(sum, contents, site, live, sign)
      bytes = live[0][site]
      count = live[1][site] * sign
      case contents.kind_of(site)
      when :malloc then sum.add_blocks(bytes * sign, count, [contents.nonresident_bytes(site), bytes].min * sign)
      when :object then sum.add_objects(bytes * sign, count, live[2][site])
      else sum.add_mappings(bytes * sign)
      end
    end
  end
end
