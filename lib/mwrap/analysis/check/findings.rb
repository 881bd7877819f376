# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "blame"
require_relative "finding"
require_relative "readings"

module Mwrap
  class Check
    # Turns the keys that have a verdict into a list of Finding, with each leak listed once.
    class Findings
      # Larger contents get a block at once, on any Ruby.
      LARGEST_MOVED = 2048

      def initialize(verdicts)
        @verdicts = verdicts
        @keys = verdicts.shapes.keys.select { |key| verdicts.verdict(key) }
        @sites = SiteKeys.new(Snapshot.take)
        @classes = name_classes
        @blame = Blame.new(verdicts, @keys, @sites)
      end

      def snapshot = @sites.snapshot
      def rare_bytes = @blame.rare_bytes
      def object_rates = @classes.transform_values { |key| @verdicts.curve(key).per_iteration }

      def list(origins)
        findings = @blame.sites_by_key.map { |key, sites| site_finding(key, sites) }
        @classes.each { |name, key| add_objects(findings, name, key, origins) }
        add_moved_contents(findings) if RUBY_VERSION < "3.3"
        findings.sort_by { |finding| -finding.bytes_per_iteration }
      end

      # The lines that also grow through rare stacks that the list does not cover.
      def rare_lines_beyond(allow_list)
        @blame.rare_sites_beyond { |site| allow_list.cover?(example(site)) }.map { |site| example(site).location }
      end

      private

      def example(site) = Finding.new(:undecided, frames(site))

      def name_classes
        return {} if @keys.none? { |key| SiteKeys.class?(key) }

        Census.counts.keys.to_h { |name| [name, SiteKeys.key(SiteKeys::CLASS, name)] }.select { |_, key| @keys.include?(key) }
      end

      def site_finding(key, sites)
        site = sites.fetch(0)
        curve = @verdicts.curve(key)
        blocks = curve.blocks_per_iteration
        Finding.new(verdict(key), frames(site), bytes: curve.per_iteration, blocks: blocks).tap do |finding|
          finding.kind = snapshot.contents.kind_of(site)
          finding.ledger_numbers = snapshot.ledger_numbers(sites)
          finding.resident_share = resident_share(@sites.live.fetch(site))
        end
      end

      def resident_share(sum) = sum.partly_resident? ? 1 - sum.nonresident_bytes.fdiv(sum.live_bytes) : 1.0
      def verdict(key) = @verdicts.verdict(key) || :undecided

      def frames(site)
        tree = @tree ||= CallTree.new
        grouping = @grouping ||= Grouping.new(snapshot.contents, :stack, tree, Symbolizer.new)
        inside = tree.stack(grouping.key(site).to_i).take_while { |frame| frame.file != Rounds::FILE }
        inside.last&.name == "Proc#call" ? inside.take(inside.size - 1) : inside
      end

      def add_objects(findings, name, key, origins)
        origins.each_part(name) do |frames, rate, bytes|
          finding = owner(findings, frames, rate) || findings.push(Finding.new(verdict(key), frames.take(1))).fetch(-1)
          finding.add_objects(Terminal.utf8(name), rate, bytes)
        end
      end

      # Up to Ruby 3.2, the contents of a new object other than a String move into a block only at a GC. Those that the
      # check's own GCs moved have no line, so they go to the line that retains such objects, or to none of several.
      def add_moved_contents(findings)
        owners = findings.select { |one| one.objects.except("String").any? }
        moved = findings.select { |one| maybe_moved?(one) }
        return if moved.sum(&:bytes_per_iteration) > most_moved(owners)

        moved.each { |one| owners.fetch(0).add_blocks(one) } if owners.one?
        findings.replace(findings - moved)
      end

      def most_moved(owners) = owners.sum(0.0) { |one| one.objects.except("String").values.sum(0.0) } * LARGEST_MOVED

      def maybe_moved?(finding) = !finding.lost? && finding.in_checks_gc? && finding.frames.reject(&:native?).one?

      # The finding whose blocks these objects own, if any. The objects are then reported as part of it.
      def owner(findings, frames, rate)
        lines = frames.map(&:source)
        findings.find { |one| !one.lost? && one.blocks_per_iteration >= rate / 2 && lines.include?(one.location) }
      end
    end
  end
end
