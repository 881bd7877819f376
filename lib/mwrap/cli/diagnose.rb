# frozen_string_literal: true

require_relative "../analysis/diagnose/examination"
require_relative "../views/formats/markdown"
require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "reading"

module Mwrap
  module CLI
    class DiagnoseCommand < Command
      include Asking
      include Printing
      include Reading

      USAGE = <<~TEXT
        Usage: mwrap diagnose [OPTIONS] SOURCE...

        Says what is wrong with a program's memory, and what to do. A SOURCE is the pid of a running
        process, which stands for those below it too, a folder as `mwrap --out DIR --every TIME` writes,
        a snapshot or a core file. Running processes are watched, with seven full GCs in each, and the
        worst may then be copied to find a holder or lost blocks. The status is 1 if there is a finding.

          mwrap diagnose tmp/pids/server.pid
          mwrap diagnose 4242 --watch 5m --format markdown -o ticket.md
      TEXT
      SECONDS = 30.0

      def initialize
        super
        @format = "text"
      end

      private

      def define_flags(parser)
        time(parser, "--watch TIME", "How long to watch running processes (default 30s)") { |time| @watch = time }
        define_printing_flags(parser, %w[text json markdown md])
        define_alone_flag(parser)
        define_force_flag(parser, "Collect garbage even if the program has disabled the GC")
      end

      def run(sources)
        raise Failure, "nothing to diagnose. Try `#{name} PID` or `#{name} DIR`." if sources.empty?

        enable_jit
        diagnosis = with_progress { diagnose(sources).tap(&:findings) }
        print_result(diagnosis) { view(diagnosis) }
        diagnosis.findings.any? ? 1 : 0
      end

      def diagnose(sources)
        pids, paths = sources.partition { |source| Report::Sources.pid?(source) }
        raise Failure, "give either running processes or snapshots, not both." if pids.any? && paths.any?
        raise Failure, "--watch needs the pid of a running process." if @watch && pids.empty?

        pids.any? ? examine(pids) : recall(paths)
      end

      def view(diagnosis)
        @format == "text" ? Text::DiagnosisView.new(diagnosis, width: width) : Formats::Markdown.new(diagnosis)
      end

      def examine(pids)
        processes = selection(pids.map(&:to_i)).tap(&:remotes)
        examination = Diagnosis::Examination.new(processes, seconds: @watch || SECONDS, progress: progress,
                                                            force: @force || false) { interrupt_progress(_1) }
        examination.diagnosis
      end

      def interrupt_progress(warning)
        progress.clear
        say(warning)
      end

      def recall(paths)
        found = read(paths) { [] }
        warn_of_labels([found])
        Diagnosis.of(found.histories, unfinished: found.unfinished, cores: found.cores)
      end
    end
  end
end
