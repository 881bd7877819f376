# frozen_string_literal: true

require "tempfile"

module Mwrap
  class Attachment
    # Runs gdb. A gdb that dies in the middle of a call takes the process with it, so it is never
    # killed, is out of reach of the terminal's signals, and needs nothing from us to finish.
    class Debugger
      # With no symbols to read, the pause is short.
      SETTINGS = ["auto-load off", "debuginfod enabled off", "auto-solib-add off", "sysroot /dev/null",
                  "exec-file-mismatch off"].flat_map { |setting| ["-iex", "set #{setting}"] }.freeze
      ENVIRONMENT = { "DEBUGINFOD_URLS" => "", "SHELL" => "/bin/sh", "LC_ALL" => "C" }.freeze

      def initialize(target)
        @target = target
      end

      # Returns false if this was a bad moment, and nothing was done.
      def run(script, seconds)
        Tempfile.create("mwrap") do |input|
          Tempfile.create("mwrap") do |output|
            input.write(script)
            input.flush
            Process.detach(start(input, output)).join(seconds) or time_out
            queued?(File.binread(output.path))
          end
        end
      end

      private

      def start(input, output)
        Process.spawn(ENVIRONMENT, "gdb", "-nx", "-batch", "--readnever", *SETTINGS, "-x", input.path,
                      "/proc/#{@target.pid}/exe", in: File::NULL, out: output, err: output, pgroup: true)
      rescue SystemCallError => e
        raise Failure, "attaching needs gdb, which could not be run: #{Terminal.reason(e)}. " \
                       "Install it (`apt-get install gdb`, `dnf install gdb`), or call Mwrap.start in the program."
      end

      def time_out
        @target.refuse("could not be reached by gdb in time. It runs on untracked, and gdb lets go of it by itself. " \
                       "Try again, or raise --timeout.")
      end

      def queued?(output)
        return true if output.match?(/^mwrap: queued$/)
        return false if output.match?(/^mwrap: later$/)

        @target.refuse(@target.ended? ? "ended before tracking could start." : explain(output))
      end

      def explain(output)
        case output
        when /^ptrace: / then Target::NO_PERMISSION
        when /^mwrap: full$/ then "has no room for another postponed job. Restart it with `mwrap COMMAND`."
        when /extended state status/ then "runs on a CPU that is too new for this gdb. Install gdb 14 or later."
        else
          said = output.rpartition("Error in sourced command file:").last.lines.grep_v(/\A\[|\A\s*\z/).last(3)
          "runs on untracked, because gdb failed: #{said.map(&:strip).join(" ")} Try again, with gdb 9 or later."
        end
      end
    end
  end
end
