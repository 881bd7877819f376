# frozen_string_literal: true

require_relative "../launcher"

module Mwrap
  class Replay
    # Runs the native replayer. ext/mwrap_replay/main.c describes its arguments and its lines.
    module Program
      AS_LAUNCHED = ["/bin/sh", "-c", 'MWRAP_LAUNCH="$$ ${MWRAP_LAUNCH#* }" exec "$@"', "sh"].freeze

      class << self
        # Whether this command itself runs under mwrap, which then profiles each replay.
        def profiled? = profiler.any?

        # Yields the first word and the rest of each line.
        def run(trace, arguments = [], env: {}, preload: [], profile: false, &block)
          front = profiler.first(profile ? 1 : 0)
          command = [*executable, trace.path, trace.memory_cap.to_s, *arguments.map(&:to_s)]
          command = AS_LAUNCHED + command if front.any? && ENV.key?("MWRAP_LAUNCH")
          variables = env.merge("LD_PRELOAD" => (front + preload).join(":"), "MWRAP" => options_without_trace)
          read(variables, command, profile ? {} : { err: %i[child out] }, trace, &block)
        rescue SystemCallError => e
          raise Failure, "cannot run #{path}: #{Terminal.reason(e)}. Reinstall the gem."
        end

        private

        def read(variables, command, options, trace)
          IO.popen(variables, command, "rb", options) do |output|
            output.each_line(chomp: true) do |line|
              word, _, rest = line.partition(" ")
              raise Failure, "#{Terminal.escape(trace.path)} #{Terminal.escape(rest)}." if word == "error"

              yield word, rest
            end
          end
          status = Process.last_status
          raise Failure, "the replay ended early (#{status})." unless status&.success?
        end

        def profiler = Launcher.preloads.select { |library| File.basename(library) == "mwrap.so" }.first(1)
        def options_without_trace = ENV.fetch("MWRAP", "").b.split(",").grep_v(/\A\s*trace\s*:/i).join(",")
        def path = File.join(File.dirname(Launcher.library), "mwrap_replay.so")

        # It is installed as if it were a library, and may have lost its exec bit. The loader needs none.
        def executable
          return [path] if File.executable?(path)

          File.stat(path)
          [File.binread("/proc/self/maps")[%r{/\S*/ld(?:-|64\.)[^/\s]*$}], path].compact
        end
      end
    end
  end
end
