# frozen_string_literal: true

require_relative "../heap/download"
require_relative "../heap/holder"
require_relative "../leaks/leaks"
require_relative "diagnosis"
require_relative "observer"

module Mwrap
  class Diagnosis
    # Diagnoses running processes. It watches them all, and then looks deeper into the one that grows most.
    class Examination
      # What this process needs for each object of a dump, beside what the copy needs.
      BYTES_FOR_AN_OBJECT = 150
      # Stale words in an extension's memory can seem to keep a good part of a row that is lost.
      MOSTLY_KEPT = 0.5

      # The block gets warnings.
      def initialize(selection, seconds:, progress:, force: false, &warn)
        @observer = Observer.new(selection, force: force, &warn)
        @seconds = seconds
        @progress = progress
        @force = force
        @warn = warn
        @symbolizer = Symbolizer.new
        @evidence = Evidence.new
      end

      def diagnosis
        subjects = watch.map { |history| subject_of(history) }
        worst = subjects.select { |one| suspect?(one) }.max_by { |one| [one.growth, one.total_growth].max }
        look_into(worst) if worst
        Diagnosis.new(subjects, evidence: @evidence)
      end

      private

      def watch
        histories = @observer.histories(@seconds) do |round|
          @progress.show { "Watching: reading #{round + 1} of #{Report::Watch::STEPS + 1}. Ctrl-C ends it sooner." }
        end
        histories.tap { @evidence.notes.concat(@observer.notes) }
      end

      def subject_of(history)
        @progress.show { "Reading the snapshots of process #{history.newest.pid}" }
        Subject.of(history, @symbolizer, @observer.collections(history.newest))
      end

      def suspect?(subject) = [subject.growth, subject.total_growth].max * subject.hours >= subject.least_gain

      def look_into(subject)
        rows = subject.rows.reject(&:mapped?)
        attempt("Holders", subject) { find_holders(subject, rows) } if grows?(subject, rows) && dumps?(subject.snapshot)
        rows = rows.select { |row| may_be_lost?(row) }
        attempt("Lost blocks", subject) { scan(subject, rows) } if grows?(subject, rows) && subject.scannable?
      end

      def may_be_lost?(row) = @evidence.kept_share(row) < MOSTLY_KEPT && !@evidence.in_tables?(row)
      def dumps?(snapshot) = !snapshot.why_off(:heap)
      def remote(subject) = @observer.remote(subject.snapshot)
      def grows?(subject, rows) = rows.sum(&:gain) >= subject.least_gain

      def attempt(what, subject)
        @progress.clear
        @progress.show { "Looking for #{what.downcase} in process #{subject.pid}" }
        yield
        @evidence.notes << "#{what} were looked for in process #{subject.pid} alone." if @observer.size > 1
      rescue Error => e
        @evidence.notes << "#{what} could not be looked for: #{e.message}"
      end

      def find_holders(subject, rows)
        need_room(subject)
        download = Heap::Live::Download.new(remote(subject).pid, force: @force, &@warn)
        Heap::Dump.download(download, "the heap dump") do |dump|
          raise Error, "the process runs an older mwrap." unless dump.graph.coverage

          (subject.fallen_rows + rows).each { |row| find_holder(dump, row) }
        end
      end

      def find_holder(dump, row)
        holder = Heap::Holder.new(dump, row.subject.snapshot.ledger_numbers(row.sites.keys))
        @evidence.holders[row.key] = holder
        @evidence.enlarged_at[row.key] = row.subject.lines.of_first_block(holder.collection_sites)
      end

      # This process is likely to be in the same container, and the copy's own check does not count it.
      def need_room(subject)
        room = subject.undisturbed.last.memory.container&.room
        needed = subject.snapshot.gc.fetch(:heap_live_slots, 0) * BYTES_FOR_AN_OBJECT
        return if @force || room.nil? || room >= needed

        raise Error, "that needs #{Units.bytes(needed)}, and the container has #{Units.bytes(room)} left. " \
                     "`--force` goes on."
      end

      def scan(subject, rows)
        scan = Leaks::Scan.new(remote(subject).scan(force: @force, gc: @observer.gc, &@warn))
        lines = subject.lines_of(scan.snapshot)
        lost = Hash.new(0) #: Hash[String, Integer]
        scan.each_loss { |site, figures, _| lost[lines.key(site)] += figures.fetch(0) + figures.fetch(2) }
        rows.each { |row| @evidence.lost_shares[row.key] = [lost[row.key].fdiv([row.gain, 1].max), 1.0].min }
      end
    end
  end
end
