# frozen_string_literal: true

module Mwrap
  class Check
    # Turns the keys that have a verdict into findings, each leak once.
    class Naming
      # Enough to turn a large cache over.
      TRACED_ROUND = 50_000

      def initialize(history, verdicts)
        @history = history
        @verdicts = verdicts
        @keys = verdicts.shapes.keys.select { |key| verdicts.verdict(key) }
        @sites = Sites.new(Mwrap.snapshot)
        @classes = name_classes
      end

      def snapshot = @sites.snapshot
      def classes = @classes.keys

      def iterations_to_trace = (@history.iterations / 8).clamp(1, TRACED_ROUND)

      def findings(origins)
        findings = blamed_sites.map { |key, site| site_finding(key, site) }
        @classes.each { |name, key| add_objects(findings, name, key, origins) }
        findings.sort_by { |finding| -finding.bytes_per_iteration }
      end

      private

      def name_classes
        return {} if @keys.none? { |key| Sites.class?(key) }

        Census.counts.keys.to_h { |name| [name, Sites.key(Sites::CLASS, name)] }.select { |_, key| @keys.include?(key) }
      end

      # A line, or the process, is blamed only if no narrower key is. It shows the stack that grew most.
      def blamed_sites
        members.filter_map do |key, sites|
          site, = sites.max_by { |_, keys| @verdicts.late_growth(keys.fetch(0)) }
          [key, site] if site && sites.none? { |_, keys| explained?(key, keys) }
        end
      end

      # The sites that count for each key, with all their keys.
      def members
        # @type var members: Hash[Integer, Hash[Integer, Array[Integer]]]
        members = @keys.to_h { |key| [key, {}] }
        @sites.each_live do |site, _, _|
          keys = @sites.keys(site)
          keys.each { |key| members[key]&.store(site, keys) }
        end
        members
      end

      def explained?(key, keys)
        keys.take_while { |other| other != key }.any? do |narrower|
          @verdicts.verdict(narrower) || (@verdicts.shapes[narrower] == :levelled && @verdicts.verdict(key) != :lost)
        end
      end

      def site_finding(key, site)
        trend = @verdicts.trend(key)
        Finding.new(verdict(key), frames(site), bytes: trend.per_iteration, blocks: trend.blocks_per_iteration)
      end

      def verdict(key) = @verdicts.verdict(key) || :undecided

      def frames(site)
        tree = @tree ||= Report::CallTree.new
        grouping = @grouping ||= Report::Grouping.new(snapshot.contents, :stack, tree, Symbolizer.new)
        inside = tree.stack(grouping.key(site).to_i).take_while { |frame| frame.file != Rounds::FILE }
        inside.last&.name == "Proc#call" ? inside.take(inside.size - 1) : inside
      end

      def add_objects(findings, name, key, origins)
        rate = @verdicts.trend(key).per_iteration
        frames = origins.frames(name)
        objects = { Snapshot::Facts.text(name) => Finding.round(rate) }
        owner = owner(findings, frames, rate)
        return owner.objects.merge!(objects) if owner

        findings << Finding.new(verdict(key), frames.take(1), bytes: rate * origins.bytes_each(name), objects: objects)
      end

      # Objects that own the blocks of a finding are part of that finding.
      def owner(findings, frames, rate)
        lines = frames.map(&:source)
        findings.find { |one| !one.lost? && one.blocks_per_iteration >= rate / 2 && lines.include?(one.location) }
      end
    end
  end
end
