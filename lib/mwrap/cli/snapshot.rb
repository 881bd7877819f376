# frozen_string_literal: true

require "fileutils"
require_relative "asking"
require_relative "command"
require_relative "printing"

module Mwrap
  module CLI
    class SnapshotCommand < Command
      include Asking
      include Printing

      USAGE = <<~TEXT
        Usage: mwrap snapshot [OPTIONS] PID -o FILE
               mwrap snapshot [OPTIONS] PID -o FOLDER/

        Saves what a running process holds now. A file takes that one process. A folder takes those
        below it too, and keeps what it has, so that `mwrap report FOLDER` shows trends.
      TEXT

      private

      def define_flags(parser)
        parser.on("-o", "--output PATH", "A file, a folder, or - for standard output") { |path| @output = path }
        parser.on("--gc", "Collect garbage first") { @gc = true }
        parser.on("--reset", "Once it is saved, zero the totals, as Mwrap.reset does") { @reset = true }
        define_alone_flag(parser)
      end

      def run(words)
        raise Failure, "snapshot takes one pid, but got #{words.size}. See `#{name} --help`." if words.size != 1

        pid = pid_from(words.fetch(0))
        path = destination(pid)
        path.end_with?("/") || File.directory?(path) ? to_folder(pid, path) : to_file(pid)
        0
      rescue SystemCallError => e
        raise Failure, "cannot write to #{@output}: #{Terminal.reason(e)}."
      end

      def destination(pid)
        path = @output.to_s
        raise Failure, "say where to save it: `#{name} #{pid} -o FILE`." if path.empty?
        raise Failure, "a snapshot is binary. Give `-o FILE`." if path == "-" && $stdout.tty?

        path
      end

      def to_folder(pid, folder)
        selection([pid]).ask do |remote|
          take(remote) do |bytes|
            snapshot = Snapshot.new(bytes)
            FileUtils.mkdir_p(folder)
            snapshot.save(File.join(folder, "#{remote.pid}-#{snapshot.facts.number("time")}-asked.mwrap"))
          end
        end
      end

      def to_file(pid)
        remotes = selection([pid]).remotes
        others = remotes.size - 1
        if remotes.fetch(0).pid != pid && others.positive?
          raise Failure, "process #{pid} is not listening, but #{remotes.size} below it are. Give `-o FOLDER/`."
        end

        take(remotes.fetch(0)) { |bytes| writing { |io| io << bytes } }
        say("saved process #{pid} alone. `-o FOLDER/` takes the #{others} below it too.") if others.positive?
      end

      def take(remote)
        yield remote.snapshot_bytes(gc: @gc) { |warning| say(warning) }
        remote.reset if @reset
        remote
      end
    end
  end
end
