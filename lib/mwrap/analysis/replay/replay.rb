# frozen_string_literal: true

require_relative "../../support/progress"
require_relative "trace"

module Mwrap
  # Replays a trace's malloc calls on each of several allocators, several times.
  class Replay
    REPEATS = 3

    # The default cap on a replay's memory is this share of what is available.
    MEMORY_SHARE = 0.75
    ASSUMED_MEMORY = 1 << 30
    MOST_MEMORY = 1 << 60

    def initialize(path, repeats: nil, max_memory: nil, progress: Progress.on_terminal)
      @trace = Trace.new(path, [max_memory || spare_memory, MOST_MEMORY].min)
      @repeats = repeats || (Program.profiled? ? 1 : REPEATS)
      @progress = progress
      @notes = []
    end

    # Given no allocators, it uses all that are installed and skips any that fails.
    def compare(allocators)
      @is_strict = allocators.any?
      allocators.each { |allocator| allocator.verify(@trace) }
      @progress.show { "Checking #{@trace.path}" }
      @trace.survey
      outcomes = (@is_strict ? allocators : installed).map { |allocator| Outcome.new(allocator, @trace) }
      # Runs are interleaved, so that other load on the machine affects all allocators alike.
      @repeats.times { |round| outcomes.select! { |outcome| run(outcome, round) } }
      raise Failure, @notes.last.to_s if outcomes.empty?

      Comparison.new(@trace, outcomes, @notes)
    ensure
      @progress.clear
    end

    private

    def spare_memory
      least = [Procfs.cgroup_limit, Procfs.available_memory || ASSUMED_MEMORY].compact.min
      (least.to_i * MEMORY_SHARE).to_i
    end

    def installed
      present, absent = Allocator.known.partition { |allocator| allocator.installed?(@trace) }
      @notes << "Not installed, or not usable here: #{absent.map(&:name).join(", ")}." if absent.any?
      present
    end

    def run(outcome, round)
      outcome.run do |calls|
        @progress.show { "Run #{round + 1} of #{@repeats}, #{100 * calls / @trace.calls}%: #{outcome.allocator.name}" }
      end
      true
    rescue Failure => e
      message = "#{outcome.allocator.name}: #{e.message}"
      raise Failure, message if @is_strict

      @notes << message
      false
    end

    # An allocator with its settings, as `--allocator` names it: "jemalloc MALLOC_CONF=narenas:2".
    class Allocator
      GLIBC = "libc.so.6"
      LIBRARIES = {
        "glibc" => [GLIBC], "glibc-arena2" => [GLIBC],
        "jemalloc" => %w[libjemalloc.so.2 libjemalloc.so],
        "tcmalloc" => %w[libtcmalloc_minimal.so.4 libtcmalloc.so.4],
        "mimalloc" => %w[libmimalloc.so.3 libmimalloc.so.2 libmimalloc.so]
      }.freeze
      VARIABLES = {
        "glibc" => /\A(?:GLIBC_TUNABLES\z|MALLOC_(?!CONF\z))/, "jemalloc" => /\AMALLOC_CONF\z/,
        "tcmalloc" => /\ATCMALLOC_/, "mimalloc" => /\AMIMALLOC_/
      }.freeze

      # `library` is the file in which the replayer found its malloc.
      attr_reader :name, :settings, :library

      def self.known = LIBRARIES.keys.map { |name| new(name) }

      def initialize(description)
        base, *assignments = description.b.strip.split(/\s+(?=[A-Za-z_]\w*=)/)
        @name = Terminal.escape(description.b.strip)
        @base = base.to_s
        @candidates = LIBRARIES[@base] || [file(@base)]
        @settings = @base == "glibc-arena2" ? { "MALLOC_ARENA_MAX" => "2" } : {}
        assignments.each { |assignment| assignment.partition("=").then { |key, _, value| @settings[key] = value } }
        @preload = []
        @remarks = []
      end

      # The loader ignores a library that it cannot preload, so this asks the replayer which malloc it got.
      def installed?(trace) = @candidates.any? { |candidate| in_use?(trace, candidate) }

      def verify(trace)
        return if installed?(trace)

        cause = LIBRARIES.key?(@base) ? "is not installed" : "is no library with a malloc that can be preloaded"
        raise Failure, "#{Terminal.escape(@base)} #{cause}: the replay would have used #{library}."
      end

      def replay(trace, &)
        Program.run(trace, [trace["chunks"], trace.calls], env: settings, preload: @preload, profile: true, &)
      end

      def inherited_settings
        pattern = VARIABLES[@base.delete_suffix("-arena2")] || Regexp.union(VARIABLES.values)
        ENV.to_h.select { |key, _| key.b.match?(pattern) && !settings.key?(key) }
      end

      # The variables that a replay runs with, whether given or inherited, escaped for display.
      def all_settings
        inherited_settings.merge(settings).to_h { |key, value| [Terminal.escape(key), Terminal.escape(value)] }
      end

      def notes
        inherited = inherited_settings.map { |key, value| Terminal.escape("#{key.b}=#{value.b}") }
        [("#{name} has #{inherited.join(" ")} from the environment." if inherited.any?),
         *@remarks.uniq.first(3).map { |remark| "#{name} said: #{Terminal.escape(remark)}" }].compact
      end

      private

      def file(path)
        unless File.file?(path)
          raise Failure, "--allocator takes #{LIBRARIES.keys.join(", ")}, or the path of a library; not \"#{name}\"."
        end

        File.absolute_path(path, Dir.pwd.b).tap do |whole|
          raise Failure, "cannot preload #{name}: its path has a space or a colon. Link to it." if whole.match?(/[ :]/)
        end
      end

      def in_use?(trace, candidate)
        @preload = [candidate] - [GLIBC]
        @remarks = []
        found = ""
        Program.run(trace, [0, 0], env: settings, preload: @preload) do |word, rest|
          found = rest if word == "allocator"
          @remarks << "#{word} #{rest}" unless %w[allocator point result].include?(word)
        end
        @library = Terminal.escape(found)
        candidate.include?("/") ? File.identical?(found, candidate) : File.basename(found) == candidate
      end
    end

    # The measurements of all runs on one allocator. Each reported figure is their median.
    class Outcome
      FIGURES = %i[nanoseconds peak_rss_bytes final_rss_bytes].freeze

      attr_reader :allocator

      def initialize(allocator, trace)
        @allocator = allocator
        @trace = trace
        @runs = []
        @curves = []
      end

      # Yields the number of calls made so far.
      def run
        curve = [] #: Array[Array[Integer]]
        result = [] #: Array[Integer]
        allocator.replay(@trace) do |word, rest|
          numbers = rest.split.map(&:to_i)
          result = numbers if word == "result"
          next unless word == "point"

          curve << numbers
          yield numbers.fetch(0)
        end
        raise Failure, "the trace changed while it was being replayed." unless result.first == @trace.calls

        @runs << FIGURES.each_with_index.to_h { |figure, index| [figure, result.fetch(index + 1)] }
        @curves << curve
      end

      def repeats = @runs.size
      def median(figure) = values(figure).fetch(repeats / 2)
      def seconds = median(:nanoseconds) / 1e9
      def rss_over_live = median(:peak_rss_bytes).fdiv([@trace["peak_live_bytes"], 1].max)

      # Half the range, as a share of the median.
      def spread(figure) = (values(figure).fetch(-1) - values(figure).fetch(0)).fdiv(2 * [median(figure), 1].max)

      # Points of [calls, highest RSS since the last point, live bytes], from the run with the median peak.
      def curve = @curves.fetch(@runs.index { |run| run[:peak_rss_bytes] == median(:peak_rss_bytes) }.to_i)

      def to_h
        { name: allocator.name, library: allocator.library, seconds: seconds,
          peak_rss_bytes: median(:peak_rss_bytes), final_rss_bytes: median(:final_rss_bytes),
          rss_over_live: rss_over_live.round(3),
          settings: allocator.all_settings,
          runs: @runs.map { |run| { seconds: run.fetch(:nanoseconds) / 1e9, **run.except(:nanoseconds) } } }
      end

      private

      def values(figure) = @runs.map { |run| run.fetch(figure) }.sort
    end

    # The outcomes of all allocators on one trace.
    class Comparison
      attr_reader :trace, :outcomes, :repeats, :notes

      def initialize(trace, outcomes, notes)
        @trace = trace
        @outcomes = outcomes
        @repeats = outcomes.fetch(0).repeats
        @notes = [*trace.notes, *notes, *outcomes.flat_map { |outcome| outcome.allocator.notes }]
        @notes << "The replay ran under mwrap, whose time and memory are in these figures." if Program.profiled?
      end

      def to_h = { **@trace.to_h, repeats: @repeats, notes: @notes, allocators: @outcomes.map(&:to_h) }
    end
  end
end
