# frozen_string_literal: true

require_relative "../../processes/remote"
require_relative "../../support/clock"
require_relative "../../support/failure"
require_relative "report"

module Mwrap
  class Report
    # Turns the files, folders and pids on a command line into one history for each process.
    class Sources
      # A number is a pid unless a file has that name.
      def self.pid?(source) = source.match?(/\A\d+\z/) && !File.exist?(source)

      # `running` takes a pid and returns snapshots of its cluster. The block gets a message for each bad file.
      def initialize(sources, running: nil, &on_skip)
        @sources = sources
        @running = running
        @on_skip = on_skip
        @named = {}
      end

      def histories
        histories = paths_by_process.filter_map { |paths| history(paths) }
        raise Failure, "no snapshot in #{text(@sources.map(&:b).join(", "))} can be read." if histories.empty?

        histories.sort_by { |history| history.newest.pid }
      end

      private

      # Each process's paths, oldest first. A snapshot that was given twice counts once.
      def paths_by_process
        found = @sources.flat_map { |source| expand(source) }
        found.group_by { |_, facts| facts.identity }.values.map do |files|
          files.to_h { |path, facts| [moment(facts), path] }.sort.map(&:last)
        end
      end

      def text(path) = Terminal.utf8(path)
      def moment(facts) = [facts.number("time"), facts.text("occasion") == "exit" ? 1 : 0, facts.number("rss")]

      def expand(source)
        return in_folder(source) if File.directory?(source)

        running = @running
        return running.call(source.to_i).map { |snapshot| unsaved(snapshot) } if running && Sources.pid?(source)

        [[source, (@named[source] ||= Snapshot.load(source)).facts]]
      end

      # Gives a live snapshot a name that no file can have. The name is by process, so that each counts once.
      def unsaved(snapshot)
        name = "\0#{snapshot.facts.identity}"
        [name, (@named[name] ||= snapshot).facts]
      end

      def in_folder(folder)
        files = Dir.children(folder, encoding: Encoding::BINARY).select { |file| file.end_with?(".mwrap") }.sort
        raise Failure, "#{text(folder)} has no *.mwrap files. Make some with `mwrap --out DIR ...`." if files.empty?

        files.filter_map do |file|
          path = File.join(folder.b, file)
          facts = skipping(path) { read(path).facts }
          [path, facts] if facts
        end
      rescue SystemCallError => e
        raise Failure, "#{text(folder)}: cannot be read: #{Terminal.reason(e)}."
      end

      # If the newest snapshot is damaged, the one before it is used.
      def history(paths)
        while (path = paths.pop)
          newest = load(path)
          return Growth::History.new(newest, paths) { |older| load(older) } if newest
        end
      end

      def load(path) = @named[path] || skipping(path) { read(path).tap(&:contents) }

      # Only regular files are read, because opening a pipe could block for ever.
      def read(path)
        raise Snapshot::Invalid, "not a regular file." if File.exist?(path) && !File.file?(path)

        Snapshot.new(Snapshot::Sections.read(path))
      end

      def skipping(path)
        yield
      rescue Snapshot::Invalid => e
        @on_skip.call("skipped #{text(path)}: #{e.message}")
        nil
      end
    end

    # Takes snapshots of running processes over some seconds, and makes a history of each.
    class Watch
      STEPS = 6

      # The block returns a snapshot of each process.
      def initialize(seconds, &take)
        @seconds = seconds
        @take = take
        @rounds = []
      end

      # The block gets a message about each process that started or ended during the watch.
      def histories(&)
        take_rounds(&)
        raise Failure, "the watch ended too soon to tell what grows." if @rounds.size < Growth::Rise::ENOUGH

        running, ended = processes.partition { |snapshots| @rounds.fetch(-1).include?(snapshots.fetch(-1)) }
        ended.each { |snapshots| yield "process #{snapshots.fetch(0).pid} left during the watch, and is not counted." }
        running.map do |snapshots|
          newest = snapshots.fetch(-1)
          yield "process #{newest.pid} came too late to tell what grows in it." if snapshots.size < Growth::Rise::ENOUGH
          Growth::History.new(newest, snapshots.take(snapshots.size - 1), watched: true)
        end
      end

      private

      def processes = @rounds.flatten.group_by { |snapshot| snapshot.facts.identity }.values

      # Always sleeps at least half a step, so that the processes get time to work even after a slow round.
      def take_rounds
        step = @seconds / STEPS
        due = Clock.now
        (0..STEPS).each do |round|
          sleep([due - Clock.now, step / 2].max) unless round.zero?
          due += step
          @rounds << @take.call
        end
      rescue Interrupt
        nil
      rescue Remote::Unreachable => e
        raise if @rounds.size < Growth::Rise::ENOUGH

        yield "the watch ended early: #{e.message}"
      end
    end
  end
end
