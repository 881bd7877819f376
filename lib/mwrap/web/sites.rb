# frozen_string_literal: true

module Mwrap
  module Web
    # One process's live bytes, by location and tag together.
    class Sites
      # A block that has outlived one GC may be garbage that is not swept yet.
      SURVIVOR_AGE = 2

      # `location` and `tag` are fit to show; the tag is empty if there is none.
      class Site
        attr_reader :pid, :location, :tag, :numbers, :live_bytes, :live_blocks, :survivor_bytes

        def initialize(pid, location, tag)
          @pid = pid
          @location = location
          @tag = tag
          @numbers = []
          @live_bytes = @live_blocks = @survivor_bytes = 0
        end

        # Stands for the site in what is kept between requests.
        def id = @id ||= Digest::SHA256.base64digest("#{location}\0#{tag}")[0, 11].to_s

        def add(number, bytes, blocks, survivor_bytes)
          @numbers << number
          @live_bytes += bytes
          @live_blocks += blocks
          @survivor_bytes += survivor_bytes
        end
      end

      # Naming native frames runs binutils, which is too much for a worker to do on each scrape.
      class Offsets < Symbolizer
        def resolve(_path, _build_id, _positions, _facts) = {}
      end

      # After a GC, blocks that have come since are left out: they may have replaced others that are now garbage.
      def initialize(snapshot, by = :line, collected: false)
        @min_age = collected ? 1 : 0
        @pid = snapshot.pid
        @contents = snapshot.contents
        @grouping = Report::Grouping.new(@contents, by, Report::CallTree.new, Offsets.new)
      end

      # Also those with nothing live.
      def all
        bytes, blocks = @contents.live(@min_age)
        survivors = @contents.live(SURVIVOR_AGE).first
        (1..@contents.site_count).group_by { |number| key(number) }.map do |(location, tag), numbers|
          site = Site.new(@pid, location, tag)
          numbers.each { |number| site.add(number, bytes[number], blocks[number], survivors[number]) }
          site
        end
      end

      def live = all.select { |site| site.live_bytes.positive? }

      # Total bytes, allocations and frees: of one site, or of all.
      def totals(site = nil)
        width = Snapshot::Contents::SITE_WIDTH
        numbers = site ? site.numbers : (1..@contents.site_count).to_a
        Array.new(3) do |figure|
          numbers.sum { |number| @contents.sites[(number * width) + Snapshot::Contents::SITE_FIGURES + figure] }
        end
      end

      private

      def key(number) = [@grouping.key(number).to_s, @contents.text(@contents.tag(number))]
    end
  end
end
