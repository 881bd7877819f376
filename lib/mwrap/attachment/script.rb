# frozen_string_literal: true

module Mwrap
  class Attachment
    # The commands for gdb. They hold only numbers, and call only what a signal handler may call,
    # so it does not matter where the process was paused. An error ends them, and gdb then detaches.
    class Script
      # Ruby handles these alike, whether or not the program traps them.
      HANDLED_SIGNALS = %w[USR1 USR2 ALRM HUP QUIT TERM INT].freeze
      SIGACTION_BYTES = 256
      X86 = RUBY_PLATFORM.start_with?("x86_64")

      # The program's signals reach it, and a call that faults is undone.
      SETTINGS = <<~GDB
        set language c
        set unwindonsignal on
        handle all nostop noprint pass
        handle SIGINT nostop noprint pass
        handle SIGSEGV SIGBUS SIGILL stop print nopass
      GDB

      # Before version 14, gdb cannot put back the registers of a CPU with AMX. Better to fail before a call.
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

      # gdb's calls return through a fault. Were SIGSEGV blocked, the kernel would drop Ruby's handler for it.
      def pause = <<~GDB
        attach #{@pid}
        set scheduler-locking on
        shell grep -q '^SigBlk:.*[4-7c-f]..$' /proc/#{@pid}/status
        if $_shell_exitcode == 0 || *(long *) #{@ruby.address_of("rb_argv0")} == 0
          echo \\nmwrap: later\\n
          quit
        end
        #{REGISTER_TRIAL if X86}
      GDB

      # The memory is never unmapped, because nobody knows when the job will run.
      def copy_code = <<~GDB
        set $action = #{call(@libc, "__mmap", 0, SIGACTION_BYTES + (8 * @words.size), 3, 0x22, -1, 0)}
        set $code = $action + #{SIGACTION_BYTES}
        set *(long *) $action = 0
        #{@words.each_with_index.map { |word, n| "set ((long *) $code)[#{n}] = #{word}" }.join("\n")}
      GDB

      # gdb is on the main thread, so that is the one to be flagged for the job.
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

      # A job does not wake an idle Ruby, and its signal handler does. Nothing can be trapped for SIGSTOP.
      def wake
        HANDLED_SIGNALS.map { |name| <<~GDB }.unshift("set $woken = 0", X86 ? spare_call_with_gvl : "").join("\n")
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

      # Waking a thread that is blocked with the GVL would only make its call fail. The numbers are the
      # kernel's for a call to restart, then futex and ppoll, in which Ruby sleeps yet claims the GVL.
      def spare_call_with_gvl = <<~GDB
        if $rax >= -516 && $rax <= -512 && $orig_rax >= 0 && $orig_rax != 202 && $orig_rax != 271
          set $woken = (int) #{call(@ruby, "ruby_thread_has_gvl_p", 0)}
        end
      GDB
    end
  end
end
