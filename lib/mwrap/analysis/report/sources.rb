# frozen_string_literal: true

require_relative "../../processes/core_file"
require_relative "../../processes/remote"
require_relative "../../support/clock"
require_relative "../../support/failure"
require_relative "../../support/progress"
require_relative "../../support/units"
require_relative "cohort"
require_relative "report"

module Mwrap
  class Report
    # Turns the files, folders, cores and pids on a command line into one history for each process.
    class Sources
      # A number is a pid unless a file has that name.
      def self.pid?(source) = source.match?(/\A\d+\z/) && !File.exist?(source)

      # One snapshot. `folder` is nil unless it was found by listing one.
      Found = Struct.new(:path, :facts, :folder)

      # How far below a folder the snapshots of `--out DIR/%p` are looked for.
      SUBFOLDERS = "*[0-9]*/{,*/,*/*/}*.mwrap"
      MOST_UNFINISHED = 20

      # `running` takes a pid and returns snapshots of its cluster. With `all`, every process in a folder is counted,
      # and not only the last that were alive together. With `any_core`, a core needs no ledger. The block gets a
      # message for each bad file.
      def initialize(sources, running: nil, all: false, any_core: false, progress: Progress.new(nil), &on_skip)
        @sources = sources
        @running = running
        @all = all
        @any_core = any_core
        @cores = {}
        @progress = progress
        @on_skip = on_skip
        @named = {}
        @history_of = {}
        @loaded = 0
        @processes = files_by_process
        @histories = choose.sort_by { |history| history.newest.pid }
      end

      attr_reader :histories

      # The CoreFile of each process whose newest snapshot is from one, by that snapshot.
      def cores = @cores.slice(*histories.map(&:newest))

      def ended = Ended.new(replaced.map { |files| files.fetch(-1).facts }, counted: @all)
      def relabelled = @processes.flatten.select { |file| file.facts.relabelled? }.map(&:path)

      # The processes of cores, and the last few of the folders that left no snapshot at exit, the latest first.
      def unfinished = cores.keys.map { |snapshot| Spikes::Unfinished.new(snapshot, gone: false) } + killed

      private

      def killed
        listed = lifetimes(@processes.select { |files| files.all?(&:folder) })
        cohort = Cohort.new(listed.keys)
        cohort.unfinished.max_by(MOST_UNFINISHED, &:last_seen).filter_map do |life|
          history(listed.fetch(life))&.then { |one| Spikes::Unfinished.new(one.newest, gone: cohort.gone?(life)) }
        end
      end

      def lifetimes(processes) = processes.to_h { |files| [Lifetime.of_process(files.map(&:facts)), files] }

      def files_by_process
        found = @sources.flat_map { |source| expand(source) }
        found.group_by { |file| file.facts.identity }.values.map { |files| oldest_first(files) }
      end

      # A snapshot that was given twice counts once, and as named if it once was.
      def oldest_first(files)
        files.partition(&:folder).flatten.to_h { |file| [moment(file.facts), file] }.sort_by(&:first).map(&:last)
      end

      # A process with no readable snapshot must not displace another, so the choice is then made again.
      def choose
        until @processes.empty?
          chosen = @processes - left_out
          @to_load = chosen.sum(&:size)
          histories = chosen.filter_map { |files| history(files) }
          return histories if histories.size == chosen.size

          @processes -= chosen.reject { |files| history(files) }
        end
        raise Failure, "no snapshot in #{text(@sources.map(&:b).join(", "))} can be read."
      end

      def left_out = @all ? [] : replaced

      # Each folder is judged alone.
      def replaced
        folders = @processes.group_by { |files| files.filter_map(&:folder).first }
        folders.flat_map { |folder, processes| folder ? replaced_among(processes) : [] }
      end

      # A process that was also named, by a file or a pid, always counts.
      def replaced_among(processes)
        all = lifetimes(processes)
        all.except(*Cohort.last_of(all.keys)).values.select { |files| files.all?(&:folder) }
      end

      def text(path) = Terminal.utf8(path)
      def moment(facts) = [facts.number("time"), facts.at_exit? ? 1 : 0, facts.number("rss")]

      def expand(source)
        return in_folder(source.b) if File.directory?(source)

        running = @running
        return running.call(source.to_i).map { |snapshot| unsaved(snapshot) } if running && Sources.pid?(source)

        [Found.new(source, (@named[source] ||= open_named(source)).facts, nil)]
      end

      def open_named(path)
        return Snapshot.load(path) unless CoreFile.core?(path)

        core = CoreFile.new(path, @progress)
        core.snapshot(any: @any_core).tap { |snapshot| @cores[snapshot] = core }
      end

      # Gives a live snapshot a name that no file can have. The name is by process, so that each counts once.
      def unsaved(snapshot)
        name = "\0#{snapshot.facts.identity}"
        Found.new(name, (@named[name] ||= snapshot).facts, nil)
      end

      def in_folder(folder)
        names = names_in(folder)
        home = File.realpath(folder).b
        # The shell makes many sources of `DIR/*`, but the folders of `--out DIR/%p` belong together.
        home = File.dirname(home) if names.all? { |name| named_for_pid?(File.basename(home), name) }
        without_damaged_labels(list(folder, names, home))
      rescue SystemCallError => e
        raise Failure, "#{text(folder)}: cannot be read: #{Terminal.reason(e)}."
      end

      def list(folder, names, home)
        names.each_with_index.filter_map do |name, index|
          @progress.show { "Listing #{text(folder)}: #{index} of #{names.size} snapshots" }
          path = File.join(folder, name)
          skipping(path) { Found.new(path, Snapshot::Sections.read_facts(regular(path)), home) }
        end
      end

      # One wrong time would displace every other process. If most labels have changed, that was done on purpose.
      def without_damaged_labels(files)
        changed, intact = files.partition { |file| file.facts.relabelled? }
        return files if changed.size > intact.size

        changed.each { |file| skipping(file.path) { Snapshot::Sections.damaged("its checksum does not match") } }
        intact
      end

      def names_in(folder)
        own = Dir.children(folder, encoding: Encoding::BINARY).select { |name| name.end_with?(".mwrap") }
        below = Dir.glob(SUBFOLDERS.b, base: folder).map(&:b).select { named_for_pid?(File.dirname(_1), _1) }
        return (own + below).sort if own.any? || below.any?

        raise Failure, "#{text(folder)} has no *.mwrap files. Make some with `mwrap --out DIR ...`."
      end

      def named_for_pid?(folder, path) = folder.scan(/\d+/).include?(File.basename(path)[/\A\d+(?=-)/].to_s)

      def history(files) = @history_of.fetch(files) { @history_of[files] = read_history(files.dup) }

      # If the newest snapshot is damaged, the one before it is used. Those of the start and of rises were taken because
      # the process grew, so they are no evidence for a trend.
      def read_history(files)
        while (file = files.pop)
          newest = load(file.path) or next
          timed = files.reject { |older| older.folder && Lifetime::UNTIMED.include?(older.facts.text("occasion")) }
          return Growth::History.new(newest, timed.map(&:path)) { |older| load(older) }
        end
      end

      def load(path)
        @progress.show { "Reading snapshot #{(@loaded % @to_load) + 1} of #{@to_load}" }
        @loaded += 1
        @named[path] || skipping(path) { Snapshot.new(Snapshot::Sections.read(regular(path))).tap(&:contents) }
      end

      # Only regular files are read, because opening a pipe could block for ever.
      def regular(path)
        raise Snapshot::Invalid, "not a regular file." if File.exist?(path) && !File.file?(path)

        path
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
      FEWEST = 4

      # The block returns a snapshot of each process.
      def initialize(seconds, pause: ->(time) { sleep time }, &take)
        @seconds = seconds
        @pause = pause
        @take = take
        @rounds = []
      end

      # The block gets messages about the processes that started or ended during the watch.
      def histories(&)
        take_rounds(&)
        raise Failure, "the watch ended too soon to tell what grows." if @rounds.size < FEWEST

        running, ended = processes.partition { |snapshots| @rounds.fetch(-1).include?(snapshots.fetch(-1)) }
        tell(ended, "left during the watch, and %s not counted", &)
        tell(running.select { |snapshots| snapshots.size < FEWEST }, "came too late, and %s not judged for growth", &)
        running.map { |all| Growth::History.new(all.fetch(-1), all.take(all.size - 1), watched: true) }
      end

      private

      def tell(processes, what)
        pids = processes.map { |snapshots| snapshots.fetch(0).pid }
        return if pids.empty?

        yield "#{Units.processes(pids)} #{format(what, pids.one? ? "is" : "are")}."
      end

      def processes = @rounds.flatten.group_by { |snapshot| snapshot.facts.identity }.values

      # Always sleeps at least half a step, so that the processes get time to work even after a slow round.
      def take_rounds
        step = @seconds / STEPS
        due = Clock.now
        (0..STEPS).each do |round|
          @pause.call([due - Clock.now, step / 2].max) unless round.zero?
          due += step
          @rounds << @take.call
        end
      rescue Interrupt
        nil
      rescue Remote::Unreachable => e
        raise if @rounds.size < FEWEST

        yield "the watch ended early: #{e.message}"
      end
    end
  end
end
