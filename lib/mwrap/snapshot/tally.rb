# frozen_string_literal: true

require_relative "snapshot"

module Mwrap
  # Adds up the sites of one or more snapshots by key. Every table of live or total figures is made with this.
  class Tally
    # The sum of the sites that share a key.
    class Sum
      attr_reader :live_bytes, :live_blocks, :total_bytes, :allocations, :frees, :peak_bytes, :temporary

      def initialize
        @live_bytes = @live_blocks = @total_bytes = @allocations = @frees = @peak_bytes = @temporary = 0
      end

      def add_live(bytes, blocks)
        @live_bytes += bytes
        @live_blocks += blocks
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

    # Only blocks that have outlived `min_age` GCs are live. Without `totals`, only the live figures are
    # added, and sites with no live block are skipped. The block may make a subclass of Sum for a new key.
    def initialize(min_age: 0, totals: false, &new_sum)
      @min_age = min_age
      @totals = totals
      @new_sum = new_sum || ->(_key) { Sum.new }
      @sums = {}
    end

    # Yields each site, and the block returns its key, or nil to leave it out. A sign of -1 subtracts.
    def add(contents, sign: 1)
      bytes, blocks = contents.live(@min_age)
      1.upto(contents.site_count) do |site|
        next unless @totals || blocks[site] != 0 || bytes[site] != 0

        key = yield(site) or next
        sum = (@sums[key] ||= @new_sum.call(key))
        sum.add_live(bytes[site] * sign, blocks[site] * sign)
        sum.add_totals(contents, site, sign) if @totals
      end
      self
    end

    # Hashes by key, which give 0 for a key that the tally does not have.
    def live_bytes = figure(&:live_bytes)
    def live_blocks = figure(&:live_blocks)

    private

    def figure(&) = @sums.transform_values(&).tap { |figures| figures.default = 0 }
  end
end
