# frozen_string_literal: true

require_relative "../../support/terminal"
require_relative "check"

module Mwrap
  class Check
    # Runs in the tracked Ruby that `mwrap check` starts. It reads its job from a folder and answers there.
    class Child
      BACKTRACE_LINES = 10
      FOLDER = File.dirname(__FILE__).b
      LOADER = /\A<internal:|kernel_require\.rb:|bundled_gems\.rb:/n
      # The answer's file starts out this long, so that there is room in it to say that the disk is full.
      RESERVED_BYTES = 4096

      def self.cannot_write(folder, error)
        "cannot write in #{Terminal.utf8(folder)}: #{Terminal.reason(error)}. Set TMPDIR to a folder that has room."
      end

      def initialize(folder)
        @folder = folder
        @job = Marshal.load(File.binread("#{folder}/job")) # rubocop:disable Security/MarshalLoad -- from our parent
        File.unlink("#{folder}/job") # This tells the parent that loading is over.
      end

      def run
        pid = Process.pid
        Signal.trap("INT") { raise SignalException, "INT" } # Unlike an Interrupt, it prints no backtrace.
        answer = attempt
        save(answer) if Process.pid == pid
      end

      private

      def save(answer)
        File.binwrite("#{@folder}/answer", Marshal.dump(answer), 0)
      rescue Errno::EMFILE
        Terminal.say("the code has used up the process's file descriptors.")
      rescue SystemCallError => e
        File.binwrite("#{@folder}/answer", Marshal.dump([Child.cannot_write(File.dirname(@folder), e)]), 0)
      end

      # Returns a Result, or the lines of an error message.
      def attempt
        raise NotTrackingError unless Mwrap.tracking?

        $LOAD_PATH.unshift(*@job[:load_path])
        @job[:requires].each { |name| load_file(name) }
        block = compile(@job[:code])
        Mwrap.quiet { Check.new(**@job[:options]) }.run(&block)
      rescue Error => e
        [e.message]
      rescue SystemExit => e
        ["the code called exit (status #{e.status}) before the check was done."]
      rescue SignalException
        ["interrupted before the check was done."]
      rescue Exception => e # rubocop:disable Lint/RescueException -- SyntaxError and LoadError are the usual ones
        describe(e)
      end

      def load_file(name)
        path = @job[:files][name]
        return require(name) unless path

        path.end_with?(".rb", ".so") ? require(path) : load(path)
      end

      def compile(code) = TOPLEVEL_BINDING.eval(["-> do ", code, "\nend"].join, "-e", 1)

      def describe(error)
        trace = error.backtrace.to_a.map(&:b).take_while { |line| !line.start_with?(FOLDER) }.grep_v(LOADER)
        first, *rest = error.message.b.lines(chomp: true)
        ["#{first} (#{error.class.name.to_s.b})", *rest, *trace.first(BACKTRACE_LINES).map { |line| "  from #{line}" }]
      end
    end
  end
end
