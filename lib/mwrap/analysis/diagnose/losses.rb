# frozen_string_literal: true

require_relative "../leaks/leaks"
require_relative "advice"
require_relative "finding"

module Mwrap
  class Diagnosis
    # The lost blocks of a process's core. One moment shows no growth, so a line is judged by all that it has lost.
    class Losses
      NO_HOLDERS = "A core cannot show which objects hold memory. `mwrap diagnose PID` can."
      BY_SIZE = "If the allocator was glibc's, `mwrap leaks` can still find this core's lost blocks, by their size."
      UNPROVEN = "Lost blocks cannot be told, since the missing part of the core may point to them."

      attr_reader :findings, :notes

      def initialize(subject, core)
        @subject = subject
        @findings = []
        @notes = [NO_HOLDERS]
        @notes << BY_SIZE unless subject.scannable?
        return unless subject.scannable?

        subject.snapshot.core&.lacks_pointers? ? @notes << UNPROVEN : judge(Leaks::Scan.new(core.scan))
      rescue Failure => e
        @notes << "Lost blocks could not be looked for: #{e.message}"
      end

      private

      def judge(scan)
        lines = @subject.lines_of(scan.snapshot)
        sites = {} #: Hash[Integer, Integer]
        scan.each_loss { |site, figures, _| sites[site] = figures.fetch(0) + figures.fetch(2) }
        by_line = sites.group_by { |site, _| @subject.lines.line(lines.key(site)) }
        by_line.except(Frames::RUBY_ITSELF).each do |line, own|
          add(line, own.sum(&:last), own.max_by(&:last)&.then { |site, _| lines.tag(site) })
        end
      end

      def add(line, bytes, tag)
        return if bytes < @subject.least_gain

        @findings << Finding.new(:lost, bytes, location: line, tag: tag, pids: [@subject.pid], estimated: false,
                                               summary: Advice::SUMMARIES.fetch(:lost), advice: Advice.for(:lost))
      end
    end
  end
end
