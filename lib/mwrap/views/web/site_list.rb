# frozen_string_literal: true

require "digest"
require_relative "../../analysis/growth/reading"
require_relative "../../snapshot/grouping"

module Mwrap
  module Web
    # One process's sites, added up by location and tag together.
    class SiteList
      # `location` and `tag` are valid UTF-8. The tag is empty if there is none. `shares_location` says that
      # another Site has this location, with another tag. `survivors` is the Sum of what has outlived two GCs.
      class Site < Tally::Sum
        attr_reader :pid, :location, :tag, :estimated
        attr_accessor :survivors, :shares_location

        def initialize(snapshot, location, tag)
          super()
          @pid = snapshot.pid
          @estimated = snapshot.objects_sampled?
          @location = location
          @tag = tag
          @survivors = Tally::Sum.new
        end

        # A short name for the site in the files that are kept between requests.
        def id = @id ||= Digest::SHA256.base64digest("#{location}\0#{tag}")[0, 11].to_s
      end

      # Leaves native frames as offsets. Naming them runs binutils, which is too slow for each scrape.
      class Offsets < Symbolizer
        def resolve(_path, _build_id, _positions, _facts) = {}
      end

      # `collected` says that a GC came before the snapshot. Blocks made since that GC are then left out,
      # because the blocks that they replaced are garbage and still count.
      def initialize(snapshot, by = :line, collected: false)
        @min_age = collected ? 1 : 0
        @snapshot = snapshot
        @contents = snapshot.contents
        @grouping = Grouping.new(@contents, by, CallTree.new, Offsets.new)
        @keys = []
      end

      # Includes the sites that hold nothing.
      def all
        @all ||= begin
          tally = Tally.new(min_age: @min_age, totals: true) { |location, tag| Site.new(@snapshot, location, tag) }
          sites = tally.add(@contents) { |site| key(site) }.sums
          survivors.each { |key, sum| sites.fetch(key).survivors = sum }
          sites.values
        end
      end

      def live
        sites = all.select { |site| site.memory_bytes.positive? }
        counts = sites.map(&:location).tally
        sites.each { |site| site.shares_location = counts.fetch(site.location) > 1 }
      end

      # Its keys are the sites' ids.
      def reading = Growth::Reading.of(@snapshot, min_age: @min_age) { |site| id_of(site) }

      # The id of the Site that one of the snapshot's sites is part of.
      def id_of(site) = (@by_key ||= all.to_h { |one| [[one.location, one.tag], one] }).fetch(key(site)).id

      # The location and the tag of one of the snapshot's sites.
      def key(site) = @keys[site] ||= [@grouping.key(site).to_s, @contents.text(@contents.tag(site))]

      private

      def survivors
        frames = Frames.new(@contents, Offsets.new)
        Tally.new(min_age: Growth::Reading::SURVIVOR_AGE).add(@contents) { key(_1) unless frames.fixed?(_1) }.sums
      end
    end
  end
end
