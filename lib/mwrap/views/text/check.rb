# frozen_string_literal: true

require_relative "text"

module Mwrap
  module Text
    # The text of a check's result.
    class CheckView
      SHOWN = 10
      PARTS = 3
      CLASSES = 6
      INDENT = "    "
      MEANINGS = {
        lost: "lost: no pointer reaches these blocks. Native code forgot to free them; " \
              "`--native 32` adds its C functions.",
        growing: "growing: still rising at the end of the run. Something keeps these, " \
                 "or they fill a cache that is larger than the run."
      }.freeze

      def initialize(result, width: WIDTH)
        @result = result
        @leaks = result.found
        @width = width
        @labels = Labels.new([result.snapshot])
        @places = Places.new([result.snapshot])
      end

      def to_s
        findings = @leaks + @result.undecided
        remarks = [remainder(findings), *meanings, allowed, *@result.notes].compact
        Terminal.paragraphs([Terminal.wrap(heading, @width), *findings.first(SHOWN).map { |finding| entry(finding) },
                             *remarks.map { |text| Terminal.wrap(text, @width) }])
      end

      private

      def meanings = MEANINGS.slice(*@leaks.map(&:verdict)).values
      def rate(number) = number >= 100 ? Units.count(number.round) : format("%g", number)
      def bytes(number) = number >= 100 ? Units.bytes(number.round) : "#{rate(number)} B"

      def heading
        run = format("%s (%.1f s)", Units.plural(@result.iterations, "iteration"), @result.seconds)
        return "No verdict after #{run}. #{@result.doubt}" if @result.doubt

        @leaks.empty? ? "No leaks in #{run}." : "#{Units.plural(@leaks.size, "leak")} in #{run}."
      end

      def entry(finding)
        room = @width - INDENT.size
        source = @labels.source(finding.location).to_s
        details = [*("> #{Labels.cut(source, room - 2)}" unless source.empty?),
                   *@places.stack(finding.frames, room), *holder(finding, room), *parts(finding, room)]
        [*Terminal.wrap(summary(finding), @width), *details.map { |line| "#{INDENT}#{line}" }]
      end

      def holder(finding, room)
        steps = finding.held_by or return []
        Terminal.wrap("held by #{@labels.chain(steps)}", room)
      end

      def parts(finding, room)
        sizes = finding.parts.group_by(&:location).map { |line, all| [all.sum(&:bytes_per_iteration), line] }
        return [] if sizes.size < 2

        shown = sizes.max(PARTS).map { |size, line| "#{bytes(size)} at #{@labels.path(line, room)}" }
        shown << "and #{Units.plural(sizes.size - PARTS, "more line")}" if sizes.size > PARTS
        Terminal.wrap("made of #{shown.join(", ")}", room)
      end

      def summary(finding)
        objects = finding.objects.first(CLASSES).map { |name, count| "#{rate(count)} #{name}" }
        objects << "and more" if finding.objects.size > CLASSES
        "#{finding.verdict}: #{bytes(finding.bytes_per_iteration)} an iteration#{detail(finding)} at " \
          "#{@labels.path(finding.location, @width)}#{" (retained objects: #{objects.join(", ")})" if objects.any?}"
      end

      def detail(finding)
        return ", mapped" if finding.kind == :mapped

        " (#{bytes(finding.resident_bytes_per_iteration)} of it resident)" if finding.resident_share < 0.9
      end

      def remainder(findings)
        return unless findings.size > SHOWN

        "#{findings.size - SHOWN} smaller ones are left out. `--format json` and #leaks have all."
      end

      def allowed
        places = @result.allowed.map { |finding| @labels.path(finding.location, @width) }
        "Allowed: #{Units.plural(places.size, "known leak")}, at #{places.uniq.join(", ")}." if places.any?
      end
    end
  end
end
