# frozen_string_literal: true

require_relative "../../analysis/diagnose/diagnosis"
require_relative "text"

module Mwrap
  module Text
    # The wording that every view of a Diagnosis shares.
    class Findings
      # One finding. `facts` are pairs of a label and the program's own text.
      Entry = Struct.new(:kind, :bytes, :amount, :location, :source, :summary, :facts, :advice)

      # A further line must have this share of the bytes.
      LEAST_SHARE = 0.1

      def initialize(diagnosis)
        @diagnosis = diagnosis
        @labels = Labels.new(diagnosis.snapshots)
      end

      def heading
        count = @diagnosis.findings.size
        processes = @diagnosis.subjects.then { _1.one? ? "process #{_1.fetch(0).pid}" : "#{_1.size} processes" }
        "#{count.zero? ? "No" : count} finding#{"s" unless count == 1} in #{processes}."
      end

      def entries
        @diagnosis.findings.map do |finding|
          source = finding.location&.then { |location| @labels.source(location) }.to_s
          Entry.new(finding.kind.name, finding.bytes, amount(finding), finding.location&.then { short(_1) },
                    (Terminal.utf8(source) unless source.empty?), finding.summary, facts(finding), finding.advice)
        end
      end

      def notes
        bytes = @diagnosis.unexplained_bytes
        rest = "The RSS shows #{bytes.zero? ? "no" : "#{Units.bytes(bytes)} of"} unexplained growth."
        all = @diagnosis.notes
        @diagnosis.watched? && all.none?(/unexplained/) ? [rest, *all] : all
      end

      private

      def short(text) = @labels.shorten_all(text)

      def amount(finding)
        "#{"~" if finding.estimated}#{Units.bytes(finding.bytes)}" \
          "#{finding.bytes_per_hour&.then { |rate| ", growing by #{Units.bytes(rate)} an hour" }}"
      end

      def facts(finding)
        { "under" => finding.tag, "in process" => finding.pids.join(", "), "made at" => other_lines(finding),
          "held by" => finding.held_by&.then { |steps| @labels.chain(steps) },
          "collection last enlarged at" => finding.enlarged_at&.then { short(_1) } }.compact.to_a
      end

      def other_lines(finding)
        lines = finding.lines.select { |line| line.fetch(:bytes) >= finding.bytes * LEAST_SHARE }
        return if lines.all? { |line| line.fetch(:location) == finding.location }

        lines.map { |line| "#{short(line.fetch(:location))} (#{Units.bytes(line.fetch(:bytes))})" }.join(", ")
      end
    end

    # What `mwrap diagnose` prints. With no findings it is one line, however long.
    class DiagnosisView
      INDENT = "   "

      def initialize(diagnosis, width: WIDTH)
        @findings = Findings.new(diagnosis)
        @width = width
      end

      def to_s
        entries = @findings.entries
        return "#{Terminal.escape([@findings.heading, *@findings.notes].join(" "))}\n" if entries.empty?

        Terminal.paragraphs([[@findings.heading], *entries.each_with_index.map { |entry, at| lines(entry, at + 1) },
                             @findings.notes.flat_map { |note| Terminal.wrap(note, @width) }])
      end

      private

      def lines(entry, number)
        room = @width - INDENT.size
        texts = [entry.summary, *entry.facts.map { |fact| fact.join(" ") }, "To do: #{entry.advice}"]
        details = [*entry.source&.then { "> #{Labels.cut(_1, room - 2)}" }, *texts.flat_map { Terminal.wrap(_1, room) }]
        Terminal.wrap("#{number}. #{entry.kind}: #{entry.amount}#{", at #{entry.location}" if entry.location}",
                      @width) +
          details.map { |line| "#{INDENT}#{line}" }
      end
    end
  end
end
