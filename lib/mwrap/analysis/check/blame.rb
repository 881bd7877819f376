# frozen_string_literal: true

require_relative "curve"

module Mwrap
  class Check
    # Divides the growth of the leaking keys among sites, so that each byte is counted once. A site counts towards its
    # stack, its line and the process, and the narrowest of those that has a verdict explains it.
    class Blame
      # Each is followed to its holder, which takes a few milliseconds.
      MOST_RARE_STACKS = 1000

      # Bytes and blocks are those of an iteration. `sites` begins with the one that grows fastest.
      Share = Struct.new(:verdict, :bytes, :blocks, :sites, :rare_blocks)

      def initialize(verdicts, keys, site_keys)
        @verdicts = verdicts
        @keys = keys
        @site_keys = site_keys
      end

      # A stack that is undecided by itself may also be one of its line's rare stacks.
      def shares
        all = members.flat_map { |key, sites| shares_of(key, sites) }
        undecided, leaks = all.partition { |share| share.verdict == :undecided }
        leaking = leaks.flat_map(&:sites)
        leaks + undecided.reject { |share| leaking.include?(share.sites.fetch(0)) }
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

      def shares_of(key, sites)
        narrower = sites.values.filter_map { |keys| explanation(key, keys) }.uniq
        return rare_shares(key, sites, narrower.reject { |stack| by_chance?(stack) }) if narrower.any?

        fastest, = sites.max_by { |_, keys| @verdicts.recent_growth(keys.fetch(0)) }
        fastest ? [whole_share(key, [fastest] | sites.keys)] : []
      end

      def explanation(key, keys)
        keys.take_while { |other| other != key }.find do |narrower|
          @verdicts.verdict(narrower) || (@verdicts.shapes[narrower] == :levelled && @verdicts.verdict(key) != :lost)
        end
      end

      def whole_share(key, sites)
        curve = @verdicts.curve(key)
        Share.new(@verdicts.verdict(key) || :undecided, curve.per_iteration, curve.blocks_per_iteration, sites)
      end

      # Whether a stack that slows may only be a rare way to a line that does not.
      def by_chance?(stack) = @verdicts.verdict(stack) == :undecided && !@verdicts.curve(stack).stepwise?

      # A line's leak may come through some common stacks, and through many that can be judged only together.
      def rare_shares(line, sites, judged)
        return [] if judged.filter_map { |stack| @verdicts.verdict(stack) }.all?(:undecided)

        rare = sites.keys.group_by { |site| sites.fetch(site).fetch(0) }.except(*judged)
        rare.select! { |stack, _| @verdicts.recent_growth(stack).positive? }
        leak_together?(rare.keys, line, judged) ? rare.map { |stack, own| rare_share(stack, own) } : []
      end

      # Stacks that gained what others lost are those of a cache that replaces its entries.
      def leak_together?(stacks, line, judged)
        rest = @verdicts.curve(line).without(judged.map { @verdicts.curve(_1) })
        stacks.size <= MOST_RARE_STACKS && rest.shape == :rising && !rest.stepwise? &&
          stacks.sum { @verdicts.curve(_1).recent_blocks } <= rest.recent_blocks + Curve::STRAY_BLOCKS
      end

      def rare_share(stack, sites)
        curve = @verdicts.curve(stack)
        Share.new(@verdicts.mostly_lost?(stack) ? :lost : :growing, curve.recent_growth.fdiv(curve.recent_iterations),
                  curve.blocks_per_iteration, sites, curve.recent_blocks)
      end
    end
  end
end
