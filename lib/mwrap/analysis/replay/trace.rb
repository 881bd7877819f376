# frozen_string_literal: true

require_relative "../../processes/launcher"
require_relative "../../processes/native_program"
require_relative "../../support/procfs"
require_relative "../../support/units"

module Mwrap
  class Replay
    # One *.mwtrace file, and the totals that #survey reads from it.
    class Trace
      ENDINGS = {
        "open" => "The trace has no end: its process still runs, or it was killed, or it left by exec or exit!. " \
                  "Calls after the last whole chunk are not in it.",
        "exited" => nil,
        "limit" => "The trace ended at its size limit, and the program ran on. Raise --trace-limit to record more.",
        "write_failed" => "The trace ended when it could not be written, as on a full disk, and the program ran on.",
        "no_memory" => "The trace ended when there was no memory for it, and the program ran on."
      }.freeze
      PUBLISHED = %w[pid calls allocations frees total_bytes inherited_blocks inherited_bytes peak_live_bytes
                     final_live_bytes threads foreign_frees missed_calls file_bytes].freeze

      attr_reader :path, :memory_cap, :program

      # If `path` is a folder, its largest trace is used.
      def initialize(path, memory_cap)
        @candidates = File.directory?(path) ? traces_in(path) : [path]
        @path = @candidates.max_by { |file| File.size(file) } ||
                raise(Failure, "#{path} has no *.mwtrace in it. Make one with `mwrap --trace DIR COMMAND`.")
        raise Failure, "#{@path} is not a regular file, and so no trace." unless File.file?(@path)

        File.open(@path).close
        @memory_cap = memory_cap
        @figures = {}
        @program = ""
      rescue SystemCallError => e
        raise Failure, "cannot read #{Terminal.escape(path)}: #{Terminal.reason(e)}."
      end

      # Validates every call and adds up the memory that they need, without replaying any.
      def survey
        Program.run(self) do |word, rest|
          word == "program" ? @program = Terminal.escape(rest) : @figures[word] ||= rest.to_i
        end
        raise Failure, "#{Terminal.escape(path)} has no calls to replay. #{ending_notes.first}".strip if calls.zero?
      end

      def [](name) = @figures.fetch(name)
      def calls = self["calls"]
      def ending = ENDINGS.keys.fetch(self["ending"])
      def cut_short? = ending != "open" && self["chunks"] < self["chunks_written"]
      def notes = [*choice_note, *ending_notes, *block_notes].compact

      def to_h
        { trace: Terminal.escape(path), program: program, ending: ending, cut_short: cut_short?,
          **PUBLISHED.to_h { |name| [name.to_sym, self[name]] } }
      end

      private

      def traces_in(folder) = Dir.glob("{,*/}*.mwtrace", base: folder).map { |name| File.join(folder.b, name.b) }
      def count(name) = Units.count(self[name])

      def choice_note
        return if @candidates.one?

        "This is the largest of #{@candidates.size} traces in the folder: #{Terminal.escape(path)}. " \
          "It may be a master's, which did little but boot. Name a file to replay another."
      end

      def ending_notes
        cut = "The file is cut short: it has #{count("chunks")} of its #{count("chunks_written")} chunks."
        [(cut if cut_short?), ENDINGS.fetch(ending)].compact
      end

      def block_notes
        { "inherited_blocks" => "The process is a fork. The %s blocks that it was born with are allocated first.",
          "missed_calls" => "%s calls are missing: signal handlers made them in the middle of another.",
          "foreign_frees" => "%s frees are left out, because the trace did not see their blocks allocated." }
          .filter_map { |name, text| format(text, count(name)) if self[name].positive? }
      end
    end

    # Runs the native replayer. ext/mwrap_replay/main.c describes its arguments and its output.
    module Program
      AS_LAUNCHED = ["/bin/sh", "-c", 'MWRAP_LAUNCH="$$ ${MWRAP_LAUNCH#* }" exec "$@"', "sh"].freeze

      class << self
        # Whether this command itself runs under mwrap, which then profiles each replay.
        def profiled? = profiler.any?

        # Yields the first word and the rest of each line.
        def run(trace, arguments = [], env: {}, preload: [], profile: false, &block)
          front = profiler.first(profile ? 1 : 0)
          command = [*program.command, trace.path, trace.memory_cap.to_s, *arguments.map(&:to_s)]
          command = AS_LAUNCHED + command if front.any? && ENV.key?("MWRAP_LAUNCH")
          variables = env.merge("LD_PRELOAD" => (front + preload).join(":"), "MWRAP" => options_without_trace)
          read(variables, command, profile ? {} : { err: %i[child out] }, trace, &block)
        rescue SystemCallError => e
          raise Failure, "cannot run #{program.path}: #{Terminal.reason(e)}. Reinstall the gem."
        end

        private

        def read(variables, command, options, trace)
          IO.popen(variables, command, "rb", options) do |output|
            output.each_line(chomp: true) do |line|
              word, _, rest = line.partition(" ")
              raise Failure, "#{Terminal.escape(trace.path)} #{Terminal.escape(rest)}." if word == "error"

              yield word, rest
            end
          rescue SignalException
            Process.kill(:KILL, output.pid) # Closing the pipe would wait for it.
            raise
          end
          status = Process.last_status
          raise Failure, "the replay ended early (#{status})." unless status&.success?
        end

        def profiler = Launcher.preloads.select { |library| File.basename(library) == "mwrap.so" }.first(1)

        def options_without_trace
          ENV.fetch("MWRAP", "").b.split(",").reject { |entry| Native.parse_options(entry)[:trace] }.join(",")
        end

        def program = NativeProgram.new("mwrap_replay")
      end
    end
  end
end
