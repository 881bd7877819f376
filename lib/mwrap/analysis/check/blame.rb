# frozen_string_literal: true

module Mwrap
  class Check
    # Divides the growth of the leaking keys among sites, so that each byte is counted once. A site counts towards its
    # stack, its line and the process, and the narrowest of those that has a verdict explains it.
    class Blame
      # `sites` begins with the one that grows fastest.
      Share = Struct.new(:verdict, :curve, :sites)

      def initialize(verdicts, keys, site_keys)
        @verdicts = verdicts
        @keys = keys
        @site_keys = site_keys
      end

      def shares
        undecided, leaks = members.filter_map { |key, sites| share(key, sites) }.partition { _1.verdict == :undecided }
        leaks + undecided.reject { |one| leaks.any? { |leak| leak.sites.include?(one.sites.fetch(0)) } }
      end

      private

      # For each leaking key, the sites that count towards it, each with all of its keys.
      def members
        return {} if @keys.empty?

        # @type var members: Hash[Integer, Hash[Integer, Array[Integer]]]
        members = @keys.to_h { |key| [key, {}] }
        @site_keys.live.each_key do |site|
          keys = @site_keys.keys(site)
          keys.each { |key| members[key]&.store(site, keys) }
        end
        members
      end

      def share(key, sites)
        narrower = sites.transform_values { |keys| explanation(key, keys) }.compact
        return rest(key, sites, narrower.reject { |_, other| by_chance?(other) }) if narrower.any?

        build(key, @verdicts.curve(key), sites)
      end

      def explanation(key, keys)
        keys.take_while { |other| other != key }.find do |narrower|
          @verdicts.verdict(narrower) || (@verdicts.shapes[narrower] == :levelled && @verdicts.verdict(key) != :lost)
        end
      end

      # Whether a stack that slows may only be a rare way to a line that does not.
      def by_chance?(key) = @verdicts.verdict(key) == :undecided && !@verdicts.curve(key).stepwise?

      # A line's leak may come through some common stacks, and through many that are each too rare to be judged.
      def rest(key, sites, narrower)
        others = narrower.values.uniq
        return if (others.filter_map { @verdicts.verdict(_1) }.uniq - [:undecided]) != [@verdicts.verdict(key)]

        curve = @verdicts.curve(key).without(others.map { @verdicts.curve(_1) })
        build(key, curve, sites.reject { |site, _| narrower.key?(site) }) if curve.shape == :rising && !curve.stepwise?
      end

      def build(key, curve, sites)
        fastest, = sites.max_by { |_, keys| @verdicts.recent_growth(keys.fetch(0)) }
        Share.new(@verdicts.verdict(key) || :undecided, curve, [fastest] | sites.keys) if fastest
      end
    end
  end
end
