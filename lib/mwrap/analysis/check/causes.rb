# frozen_string_literal: true

require_relative "../../support/partition"
require_relative "findings"

module Mwrap
  class Check
    # Joins the findings that have one holder or one line of the application, so that one cause is one finding.
    class Causes
      # Parts whose sizes are this close may change places from one run to the next.
      ALIKE = 0.9
      # What a Hash can seem to gain for each entry, if it has just doubled.
      LARGEST_ENTRY = 100

      def initialize(snapshot)
        @paths = Paths.new(snapshot.facts.libraries)
        @lines = {} #: Hash[Finding, String?]
      end

      # Returns those that the list allows, and the others. A known leak hides nothing but its own part of a
      # cause, unless the list has the cause's line.
      def divide(findings, allow_list)
        whole, rest = group(findings).partition { |parts| allow_list.match?(line_of(parts).to_s) }
        allowed, others = rest.flatten.partition { |finding| allow_list.cover?(finding) }
        collections, others = others.partition { |finding| only_holds?(finding, allowed, allow_list) }
        [join_all(whole + group(allowed + collections)), join_all(group(others))]
      end

      private

      # The Array or Hash that keeps the objects of an allowed class grows with them.
      def only_holds?(finding, allowed, allow_list)
        count = allowed.select { |other| collection_of?(finding, other) }.sum(0.0) { allow_list.objects_in(_1) }
        finding.objects.empty? && finding.blocks_per_iteration < count / 10 &&
          finding.bytes_per_iteration <= count * LARGEST_ENTRY
      end

      def collection_of?(finding, other)
        addresses = finding.holder&.addresses
        addresses&.any? && addresses == other.holder&.addresses && same_app_line?(finding, other)
      end

      def group(findings) = Partition.of(largest_first(findings)) { |one, other| together?(one, other) }
      def largest_first(findings) = findings.sort_by { |finding| -finding.bytes_per_iteration }
      def join_all(groups) = largest_first(groups.map { |parts| join(parts) })

      def together?(one, other)
        return false if one.verdict != other.verdict

        same_holder?(one, other) || same_call?(one, other) ||
          (same_app_line?(one, other) && [one.holder, other.holder].compact.uniq(&:root).size < 2)
      end

      def same_holder?(one, other) = other.holder&.then { |holder| one.holder&.same?(holder) }
      def same_app_line?(one, other) = !app_line(one).nil? && app_line(one) == app_line(other)

      # One call can have dozens of stacks with no line of the application. A finalizer's has whatever lines ran a GC.
      def same_call?(one, other)
        return false if one.holder || other.holder || call_of(one) != call_of(other)

        one.in_checks_gc? || other.in_checks_gc? || !(app_line(one) || app_line(other))
      end

      def call_of(finding) = [finding.frames.first&.label, finding.location]

      # The code of `-e` is in every stack, and says nothing.
      def app?(location) = location.rpartition(":").first.then { |path| path != "-e" && @paths.app?(path) }
      def app_line(finding) = @lines.fetch(finding) { @lines[finding] = finding.stack.find { app?(_1) } }

      # A block that piles up is the cause of all that it captures, wherever that was made. A finalizer's
      # block is usually made in a helper, so the line that defines it comes first.
      def line_of(parts)
        defining = parts.select { |part| defines_finalizer?(part) }
        blocks = parts.filter_map(&:holder).filter_map(&:block).select { |line| app?(line) }
        main_line(defining) || blocks.first || main_line(parts)
      end

      def defines_finalizer?(part) = part.frames.any? { |frame| frame.name&.end_with?("define_finalizer") }

      # That of the largest part. It must be the same in each run, or it could not be allowed.
      def main_line(parts)
        own = parts.select { |part| app_line(part) }
        own.select { |part| part.bytes_per_iteration >= own.fetch(0).bytes_per_iteration * ALIKE }
           .filter_map { |part| app_line(part) }.min_by { |line| [line.rpartition(":").first, line[/\d+\z/].to_i] }
      end

      def join(parts)
        line = line_of(parts)
        lead = parts.find { |part| app_line(part) == line } || parts.fetch(0)
        (parts.one? ? lead : sum(parts, lead)).tap { |finding| finding.location = line }
      end

      def sum(parts, lead)
        bytes = parts.sum(&:bytes_per_iteration)
        Finding.new(lead.verdict, lead.frames, bytes: bytes, blocks: parts.sum(&:blocks_per_iteration),
                                               objects: objects_of(parts)).tap do |finding|
          finding.parts = parts
          finding.kind = parts.fetch(0).kind
          finding.held_by = lead.held_by || parts.filter_map(&:held_by).first
          finding.resident_share = parts.sum(&:resident_bytes_per_iteration).fdiv(bytes) if bytes.positive?
        end
      end

      def objects_of(parts)
        all = parts.map(&:objects).inject { |sum, more| sum.merge(more) { |_, *counts| Finding.round(counts.sum) } }
        all.to_h.sort_by { |_, count| -count }.to_h
      end
    end
  end
end
