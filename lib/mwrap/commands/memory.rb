# frozen_string_literal: true

require_relative "asking"
require_relative "command"
require_relative "printing"
require_relative "../memory"
require_relative "../report/sources"

module Mwrap
  module Commands
    # mwrap memory SOURCE...
    class Memory < Command
      include Asking
      include Printing

      USAGE = <<~TEXT
        Usage: mwrap memory [OPTIONS] SOURCE...

        Shows where the RSS is, and says when fragmentation is the story. A SOURCE is a snapshot, a
        folder of them as `mwrap --out DIR` writes, or the pid of a running process, which stands for
        those below it too. The newest snapshot of each process is shown.
      TEXT

      def initialize
        super
        @format = "text"
        @limit = Mwrap::Memory::Text::LIMIT
      end

      private

      def name = "mwrap memory"
      def usage = USAGE

      def define_flags(parser)
        define_printing_flags(parser)
        number(parser, "-n", "--limit N", "Rows of each list (default #{@limit}; 0 for all)") { |limit| @limit = limit }
        define_alone_flag(parser)
      end

      def run(sources)
        raise Failure, "no snapshot given. Try `#{name} DIR`, or see `#{name} --help`." if sources.empty?

        snapshots = newest(sources)
        memories = snapshots.one? ? snapshots.map(&:memory) : snapshots.filter_map { |snapshot| memory_of(snapshot) }
        raise Failure, "none of the #{snapshots.size} processes has a breakdown of RSS." if memories.empty?

        print_result(Mwrap::Memory::Group.new(memories, limit: @limit))
        0
      end

      def newest(sources)
        running = ->(pid) { measure(pid) } # : ^(Integer) -> Array[Mwrap::Snapshot]
        Mwrap::Report::Sources.new(sources, running: running) { |message| say(message) }.histories.map(&:newest)
      end

      def measure(pid) = selection([pid]).ask { |remote| remote.memory { |warning| say(warning) } }

      def memory_of(snapshot)
        snapshot.memory
      rescue Mwrap::Memory::Missing, Mwrap::Snapshot::Invalid => e
        Terminal.say("skipped process #{snapshot.pid}: #{e.message}")
        nil
      end
    end
  end
end
