# frozen_string_literal: true

require "tempfile"
require_relative "target"

module Mwrap
  class Attachment
    # Runs gdb. If gdb dies in the middle of a call, the process dies too. So gdb is never killed, has its own process
    # group to avoid the terminal's signals, and can finish without us.
    class Debugger
      # gdb reads no symbols, which keeps the process's pause short.
      SETTINGS = ["auto-load off", "debuginfod enabled off", "auto-solib-add off", "sysroot /dev/null",
                  "exec-file-mismatch off"].flat_map { |setting| ["-iex", "set #{setting}"] }.freeze
      ENVIRONMENT = { "DEBUGINFOD_URLS" => "", "SHELL" => "/bin/sh", "LC_ALL" => "C" }.freeze

      def initialize(target)
        @target = target
      end

      # Returns false if the process could not take the job at this moment, and nothing was done.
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
                      Procfs.path(@target.pid, "exe"), in: File::NULL, out: output, err: output, pgroup: true)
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

    # The commands for gdb. They use only numeric addresses and call only async-signal-safe functions, so it does not
    # matter where the process was paused. An error ends the script, and gdb then detaches.
    class Script
      # Ruby uses the same C handler for each of these, whether or not the program traps it.
      HANDLED_SIGNALS = %w[USR1 USR2 ALRM HUP QUIT TERM INT].freeze
      SIGACTION_BYTES = 256
      X86 = RUBY_PLATFORM.start_with?("x86_64")

      # The program's signals are passed on to it, and a call that faults is unwound.
      SETTINGS = <<~GDB
        set language c
        set unwindonsignal on
        handle all nostop noprint pass
        handle SIGINT nostop noprint pass
        handle SIGSEGV SIGBUS SIGILL stop print nopass
      GDB

      # Before version 14, gdb cannot restore the registers of a CPU with AMX. This fails before any call is made.
      REGISTER_TRIAL = <<~GDB
        set $xmm15.v2_int64[0] = ~$xmm15.v2_int64[0]
        set $xmm15.v2_int64[0] = ~$xmm15.v2_int64[0]
      GDB

      def initialize(target, code)
        @pid = target.pid
        @ruby = target.ruby
        @libc = target.libc
        @words = "#{code}#{"\0" * 8}".b.unpack("Q*")
      end

      def to_s = [SETTINGS, pause, copy_code, queue_job, "echo \\nmwrap: queued\\n", wake, "detach\n"].join("\n")

      private

      def call(image, name, *arguments) = call_at(image.address_of(name).to_s, *arguments)

      def call_at(address, *arguments)
        "((long (*)(#{Array.new(arguments.size, "long").join(", ")})) #{address})(#{arguments.join(", ")})"
      end

      # Calls from gdb return through a SIGSEGV. If that were blocked, the kernel would reset Ruby's handler for it.
      def pause = <<~GDB
        attach #{@pid}
        set scheduler-locking on
        shell grep -q '^SigBlk:.*[4-7c-f]..$' #{Procfs.path(@pid, "status")}
        if $_shell_exitcode == 0 || *(long *) #{@ruby.address_of("rb_argv0")} == 0
          echo \\nmwrap: later\\n
          quit
        end
        #{REGISTER_TRIAL if X86}
      GDB

      # The memory is never unmapped, because there is no knowing when the job will run.
      def copy_code = <<~GDB
        set $action = #{call(@libc, "__mmap", 0, SIGACTION_BYTES + (8 * @words.size), 3, 0x22, -1, 0)}
        set $code = $action + #{SIGACTION_BYTES}
        set *(long *) $action = 0
        #{@words.each_with_index.map { |word, n| "set ((long *) $code)[#{n}] = #{word}" }.join("\n")}
      GDB

      # gdb calls this on the main thread, so that is the thread that Ruby flags to run the job.
      def queue_job
        job = [0, @ruby.address_of("rb_eval_string").to_i, "$code"]
        return "set $job = #{call(@ruby, "rb_postponed_job_register", *job)}" if RUBY_VERSION < "3.3"

        <<~GDB
          set $job = (int) #{call(@ruby, "rb_postponed_job_preregister", *job)}
          if $job < 0
            echo \\nmwrap: full\\n
            quit
          end
          set $job = #{call(@ruby, "rb_postponed_job_trigger", "$job")}
        GDB
      end

      # Queueing a job does not wake an idle Ruby, but calling its signal handler does. The signal passed is SIGSTOP,
      # because the program cannot have a trap for it.
      def wake
        HANDLED_SIGNALS.map { |name| <<~GDB }.unshift("set $woken = 0", X86 ? spare_busy_thread : "").join("\n")
          if !$woken
            set $failed = #{call(@libc, "sigaction", Signal.list.fetch(name), 0, "$action")}
            set $handler = *(long *) $action
            if $handler >= #{@ruby.extent.begin} && $handler < #{@ruby.extent.end}
              set $nothing = #{call_at("$handler", Signal.list.fetch("STOP"))}
              set $woken = 1
            end
          end
        GDB
      end

      # Skips the wake-up for a thread that is running, or is in a system call with the GVL, since that could only make
      # its call fail. -516 to -512 are the kernel's restart codes. 202 and 271 are futex and ppoll, where Ruby sleeps
      # but reports the GVL.
      def spare_busy_thread = <<~GDB
        set $woken = $orig_rax < 0 || $rax >= 0
        if $rax >= -516 && $rax <= -512 && $orig_rax >= 0 && $orig_rax != 202 && $orig_rax != 271
          set $woken = (int) #{call(@ruby, "ruby_thread_has_gvl_p", 0)}
        end
      GDB
    end
  end
end
