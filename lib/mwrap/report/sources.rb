# frozen_string_literal: true

require_relative "../failure"
require_relative "../report"

module Mwrap
  class Report
    # Turns the files, folders and pids on a command line into one history for each process.
    class Sources
      # A file of that name comes first.
      def self.pid?(source) = source.match?(/\A\d+\z/) && !File.exist?(source)

      # `running` gets a pid, and returns the snapshots that it stands for. The block is told of each bad file.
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

      # Oldest first. A snapshot that was given twice counts once.
      def paths_by_process
        found = @sources.flat_map { |source| expand(source) }
        found.group_by { |_, facts| facts.identity }.values.map do |files|
          files.to_h { |path, facts| [moment(facts), path] }.sort.map(&:last)
        end
      end

      def text(path) = Snapshot::Facts.text(path)
      def moment(facts) = [facts.number("time"), facts.text("occasion") == "exit" ? 1 : 0, facts.number("rss")]

      def expand(source)
        return in_folder(source) if File.directory?(source)

        running = @running
        return running.call(source.to_i).map { |snapshot| unsaved(snapshot) } if running && Sources.pid?(source)

        [[source, (@named[source] ||= Snapshot.load(source)).facts]]
      end

      # No file has a NUL in its name. A process that two pids stand for counts once.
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

      # If the newest is damaged, the one before it stands in.
      def history(paths)
        while (path = paths.pop)
          newest = load(path)
          return History.new(newest, paths) { |older| load(older) } if newest
        end
      end

      def load(path) = @named[path] || skipping(path) { read(path).tap(&:contents) }

      # Opening a pipe would wait for ever.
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
  end
end
