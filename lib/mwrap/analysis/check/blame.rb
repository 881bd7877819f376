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
        unexplained.to_h { |key, sites| [key, fastest(sites, @verdicts.recent_growth(key) * MOST_OF_GROWTH)] }
      end

      # What the leaking lines also gain in an iteration, through stacks that are too rare to have a verdict.
      def rare_bytes
        @narrower.select { |_, stacks| stacks.any? { @verdicts.verdict(_1) } }.sum(0.0) do |line, stacks|
          rest = @verdicts.curve(line).without(stacks.map { @verdicts.curve(_1) })
          rest.shape == :rising && !rest.stepwise? ? rest.per_iteration : 0.0
        end
      end

      private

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
      def fastest(sites, bytes)
        growth = sites.transform_values { |keys| @verdicts.recent_growth(keys.fetch(0)) }
        sorted = growth.keys.sort_by { |site| [-growth.fetch(site), site] }
        sorted.take(sorted.index { |site| (bytes -= growth.fetch(site)) <= 0 }.to_i + 1)
      end

      def explanation(key, keys)
        keys.take_while { |other| other != key }.find do |narrower|
          @verdicts.verdict(narrower) || (@verdicts.shapes[narrower] == :levelled && @verdicts.verdict(key) != :lost)
        end
      end
    end
  end
end
