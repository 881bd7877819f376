# frozen_string_literal: true

require_relative "../../support/clock"
require_relative "../launcher"
require_relative "../remote"
require_relative "debugger"
require_relative "target"

module Mwrap
  # Starts tracking in another process. gdb only queues a job there, and Ruby runs it at a safe point.
  class Attachment
    PAUSE = 0.02
    # The seconds that gdb needs for one more try.
    RETRY = 1

    # The options have MWRAP's keys, and the timeout is in seconds.
    def initialize(pid, options, timeout:)
      @target = Target.new(pid)
      @options = options
      @timeout = timeout
    end

    def call
      @deadline = Clock.now + @timeout
      @target.check(Job.files)
      problem = answer
      @target.refuse(problem) unless problem.empty?
      Remote.find(@target.pid)
    end

    private

    def limit = "#{@timeout.to_s.delete_suffix(".0")} s"
    def answer = Mailbox.open(@target) { |mailbox| ask(mailbox) } || answer

    # Nil if the job must be queued again.
    def ask(mailbox)
      queue(Script.new(@target, Job.code(Procfs.inner_pid(@target.pid), mailbox.path, @options)))
      await(mailbox)
      return mailbox.answer unless mailbox.declined?

      time_out("ran the request only in Ractors other than the main one for #{limit}") if Clock.now + RETRY > @deadline
    end

    def queue(script)
      until Debugger.new(@target).run(script.to_s, [@deadline - Clock.now, 0.0].max)
        time_out("was starting, or had its signals blocked, for all of #{limit}") if Clock.now > @deadline
        sleep(PAUSE)
      end
    end

    def await(mailbox)
      until mailbox.answer || mailbox.declined?
        @target.refuse("ended before tracking could start.") if @target.ended?
        give_up(mailbox) if Clock.now > @deadline
        sleep(PAUSE)
      end
    end

    def give_up(mailbox)
      mailbox.withdraw
      @target.refuse("is still loading mwrap after #{limit}. See `mwrap ps` in a moment.") if mailbox.taken?
      time_out("reached no safe point in #{limit}, as when a C call holds the GVL or blocks the main thread")
    end

    def time_out(what) = @target.refuse("#{what}. It runs on untracked. Try again, or raise --timeout.")

    # The Ruby code that the process runs.
    module Job
      # It runs in a new thread, because `require` takes a Mutex, which a postponed job may not do. The gem's folders
      # are on the load path only while it loads. If mwrap is loaded already, that copy is used. A fork may inherit the
      # queued job, and must not answer for its parent. Any Ractor may run it, but only the main one can start tracking.
      SOURCE = <<~'RUBY'
        mailbox = %s
        is_asked = ::Process.pid == %d
        is_main = ::Ractor.current == ::Ractor.main
        (File.unlink(mailbox) rescue nil) if is_asked && !is_main
        is_asked && is_main and Thread.start(%s, %s) do |files, options|
          File.open(mailbox, File::WRONLY | File::NOFOLLOW, binmode: true) do |answer|
            answer.syswrite("\n")
            File.unlink(mailbox)
            unless defined?(Mwrap.tracking?)
              unread = files.find { |file| !File.readable?(file) }
              next answer.syswrite("may not read #{unread}. Install the gem where its user can.\0") if unread

              folders = files.map { |file| file.sub(%%r{(/mwrap(/[\d.]+)?)?/mwrap\.\w+\z}, "") }.uniq - $LOAD_PATH
              $LOAD_PATH.unshift(*folders)
              files.each { |file| require file }
            end
            started = Mwrap.start(listen: true, **options)
            answer.syswrite(started ? "\0" : "is tracked already, but does not listen. Restart it with `mwrap COMMAND`.\0")
          rescue Exception => e
            answer.syswrite("could not start tracking: #{e.message[0, 900]}\0")
          ensure
            folders&.each { |folder| $LOAD_PATH.delete(folder) }
          end
        rescue Exception
          nil
        end
      RUBY

      def self.files = [Library.path, Launcher.entry]

      # Compiled on its own, so that it shares no variables with the frame that Ruby happened to be in.
      def self.code(pid, mailbox, options)
        pairs = options.map { |key, value| "#{key == "bt" ? "native" : key}: #{literal(value)}" }.join(", ")
        paths = files.map { |file| literal(file) }.join(", ")
        source = format(SOURCE, literal(mailbox), pid, "[#{paths}]", "{ #{pairs} }")
        "::RubyVM::InstructionSequence.compile(#{source.gsub(/^ +/, "").dump}, '(mwrap attach)').eval"
      end

      def self.literal(text) = text.b.dump
      private_class_method :literal
    end

    # A file in which the job reports its result. If the file is gone, the job does nothing. The job writes a newline
    # when it begins, then an error message if there is one, and then a NUL. It declines by removing the file.
    class Mailbox
      FOLDERS = %w[/tmp /dev/shm].freeze

      # The path as the target process sees it.
      attr_reader :path

      def self.open(target)
        mailbox = new(target)
        begin
          yield mailbox
        ensure
          mailbox.close
        end
      end

      def initialize(target)
        @target = target
        @file = FOLDERS.lazy.filter_map { |folder| create(folder) }.first ||
                target.refuse("has nowhere to put a control socket. Make its #{FOLDERS.join(" or ")} writable.")
      end

      def taken? = @file.size.positive?
      def declined? = @file.stat.nlink.zero? && !taken?
      def answer = taken? ? @file.pread(4096, 0)[/\A\n(.*)\0/mn, 1]&.force_encoding(Encoding::UTF_8) : nil

      def withdraw
        File.unlink(@target.reach(path))
      rescue SystemCallError
        # Either the job has removed the file, or the process has ended and /proc/PID/root is gone.
        File.unlink(path) if File.identical?(path, @file)
      end

      def close
        withdraw
        @file.close
      end

      private

      def create(folder)
        @path = "#{folder}/mwrap-attach-#{Random.urandom(12).unpack1("H*")}"
        file = File.new(@target.reach(path), File::RDWR | File::CREAT | File::EXCL, 0o600)
        file.chown(@target.user, -1) if Process.euid.zero?
        file
      rescue SystemCallError
        nil
      end
    end
  end
end
