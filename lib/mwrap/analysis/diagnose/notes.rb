# frozen_string_literal: true

require_relative "../../snapshot/features"
require_relative "../../support/units"
require_relative "../growth/coverage"

module Mwrap
  class Diagnosis
    # What a diagnosis could not see.
    class Notes
      NO_HOLDERS = "Snapshots cannot show who holds memory, or whether it is lost. `mwrap diagnose PID` can."
      NO_STACKS = "A line in a gem is shown because no stack leads from it to the application. Record with " \
                  "`--stack all`."
      UNWATCHED = "Growth cannot be seen in fewer than three snapshots: give a pid, or record with `--every`."
      IDLE = "Next to nothing was allocated during the watch. Watch under load, and see `mwrap ps` for workers that " \
             "are not below this pid."
      LEAST_WORK = 256 << 10
      BY_FACT = { "late" => "Tracking began late, so older memory, fragmentation, lost blocks and calls to a " \
                            "`malloc` that ffi had attached cannot be seen.",
                  "sample" => "Blocks were sampled, so lost ones cannot be told from others.",
                  "dropped_blocks" => "The ledger ran out of memory, so some blocks are in no figure." }.freeze

      # `asked` says whether the processes themselves could be asked.
      def initialize(diagnosis, asked:)
        @diagnosis = diagnosis
        @asked = asked
        @snapshots = diagnosis.snapshots
        @growth = diagnosis.findings.select(&:bytes_per_hour)
      end

      def to_a
        [idle, no_holders, (NO_STACKS if @growth.any? { |finding| in_gem?(finding) }),
         *by_fact, bypassed, objects, *Features.notes(@snapshots, :pages, :heap, :scan, :frames), reach].compact
      end

      private

      def facts(key) = @snapshots.map { |snapshot| snapshot.facts.number(key) }
      def no_holders = (NO_HOLDERS if !@asked && @growth.any? && @snapshots.none? { |one| one.why_off(:heap) })
      def by_fact = BY_FACT.filter_map { |fact, note| note if facts(fact).any?(&:positive?) }
      def objects = ("Ruby's objects were not recorded, and are in no figure." if facts("objects").include?(0))

      # An unexplained rise of the RSS may be work that mwrap did not see.
      def idle
        return unless @asked && @diagnosis.findings.empty?
        return if @diagnosis.unexplained_bytes >= Growth::Coverage::LEAST_UNEXPLAINED

        ends = @diagnosis.subjects.map { |subject| subject.series.ends }
        IDLE if ends.all? { |first, last| last.work_since(first) < LEAST_WORK }
      end

      def in_gem?(finding)
        location = finding.location.to_s
        location.match?(/:\d+\z/) && !@diagnosis.subjects.fetch(0).lines.app?(location)
      end

      def bypassed
        names = @snapshots.flat_map(&:bypassed).uniq
        "Calls to #{names.join(", ")} bypass mwrap, and are in no figure." if names.any?
      end

      def reach
        smallest = @diagnosis.smallest_visible_bytes or return [UNWATCHED, *largest].join(" ")
        seconds = @diagnosis.seconds
        span = seconds < 120 ? format("%.3g s", seconds) : Units.time(seconds)
        "In #{span}, growth of under #{Units.bytes(smallest)} (#{Units.bytes((smallest * 3600 / seconds).round)} an " \
          "hour) might not show."
      end

      def largest
        lines = @diagnosis.subjects.max_by { |subject| subject.snapshot.memory_bytes }&.lines or return
        key, sum = lines.sums.max_by { |_, own| own.memory_bytes }
        "The most memory, #{Units.bytes(sum.memory_bytes)}, is at #{lines.line(key)}." if key && sum
      end
    end
  end
end
