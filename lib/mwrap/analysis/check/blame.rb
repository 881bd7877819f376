# frozen_string_literal: true

module Mwrap
  class Check
    # Divides the growth of the leaking keys among sites, so that each byte is counted once. A site counts towards its
    # stack, its line and the process, and the narrowest of those that has a verdict explains it.
    class Blame
      MOST_OF_GROWTH = 0.75

      def initialize(verdicts, keys, site_keys)
        @verdicts = verdicts
        @members = members(keys, site_keys)
        @narrower = @members.to_h { |key, sites| [key, sites.values.filter_map { explanation(key, _1) }.uniq] }
      end

      # For each key that no narrower one explains, the sites that made most of its growth, with the fastest first.
      def sites_by_key
        unexplained = @members.select { |key, sites| sites.any? && @narrower.fetch(key).empty? }
        unexplained.to_h { |key, sites| [key, fastest(sites, key)] }
      end

      # What the leaking lines also gain in an iteration, through stacks that are too rare to have a verdict.
      def rare_bytes = rare_curves.each_value.sum(0.0, &:per_iteration)

      # One site of each line that leaks through rare stacks even without the sites that the block accepts.
      def rare_sites_beyond
        rare_curves.keys.filter_map do |line|
          sites = rare_members(line).reject { |site, _| yield site }
          sites.keys.first if sites.any? && sum(sites.values.map(&:first).uniq).accumulating?
        end
      end

      private

      def rare_members(line)
        @members.fetch(line).select { |_, keys| @verdicts.grown?(keys.fetch(0)) && !explanation(line, keys) }
      end

      def rare_curves
        @rare_curves ||= begin
          lines = @narrower.select { |_, stacks| stacks.any? { @verdicts.verdict(_1) } }
          rests = lines.to_h { |line, stacks| [line, @verdicts.curve(line).without(sum(stacks))] }
          rests.select { |_, rest| rest.accumulating? }
        end
      end

      def sum(keys) = Curve.sum(keys.map { @verdicts.curve(_1) })

      # For each leaking key, the sites that count towards it, each with all of its keys.
      def members(leaking, site_keys)
        return {} if leaking.empty?

        # @type var members: Hash[Integer, Hash[Integer, Array[Integer]]]
        members = leaking.to_h { |key| [key, {}] }
        site_keys.live.each_key do |site|
          keys = site_keys.keys(site)
          keys.each { |key| members[key]&.store(site, keys) }
        end
        members
      end

      # The others may hold far more, from before the check, and would then decide the holder.
      def fastest(sites, key)
        bytes = @verdicts.recent_growth(key) * MOST_OF_GROWTH
        sorted = sites.sort_by { |site, keys| [-growth(keys), site] }
        sorted.take(sorted.index { |_, keys| (bytes -= growth(keys)) <= 0 }.to_i + 1).map(&:first)
      end

      def growth(keys) = @verdicts.recent_growth(keys.fetch(0))

      def explanation(key, keys)
        keys.take_while { |other| other != key }.find do |narrower|
          @verdicts.verdict(narrower) || (@verdicts.shapes[narrower] == :levelled && @verdicts.verdict(key) != :lost)
        end
      end
    end
  end
end
