# frozen_string_literal: true

require_relative "../analysis/heap/download"
require_relative "../analysis/heap/dumper"
require_relative "../analysis/heap/redactor"
require_relative "asking"
require_relative "command"

module Mwrap
  # The subcommands of `mwrap heap` that make dumps.
  module CLI
    class HeapDumpCommand < Command
      include Asking

      USAGE = <<~TEXT
        Usage: mwrap heap dump PID -o FILE

        Saves the Ruby objects of a running process, which pauses only to fork. The file holds the
        program's strings, so only you may read it, unless you leave them out with --redact.
        A name that ends in .gz is gzipped.
      TEXT

      private

      def define_flags(parser)
        parser.on("-o", "--output FILE", "The file, or - for standard output") { |path| @output = path }
        parser.on("--redact", "Leave out the contents of strings") { @redact = true }
        define_force_flag(parser)
      end

      def run(words)
        raise Failure, "heap dump takes one pid, but got #{words.size}. See `#{name} --help`." if words.size != 1

        pid = pid_from(words.fetch(0))
        path = @output.to_s
        raise Failure, "say where to save it: `#{name} #{pid} -o FILE`." if path.empty?

        save(Heap::Live::Download.new(pid, force: @force) { |warning| say(warning) }, path)
        0
      rescue Errno::EPIPE
        0 # The reader, such as `head`, has all it wants.
      rescue SystemCallError => e
        raise Failure, "cannot write to #{@output}: #{Terminal.reason(e)}."
      end

      def save(download, path)
        return copy(download, $stdout.binmode) if path == "-"

        Heap::Live::PrivateFile.new(path).write { |out| copy(download, out) }
        Terminal.say("saved. `mwrap heap top #{path}` shows what keeps most alive.") if $stderr.tty?
      end

      def copy(download, out)
        @redact ? Heap::Redactor.new(out).finishing { |redactor| receive(download, redactor) } : receive(download, out)
      end

      def receive(download, out)
        shown = 0
        download.copy_to(out) do |size|
          $stderr.write("\r#{Units.bytes(shown = size)}\e[K") if size - shown > 4 << 20 && $stderr.tty?
        end
      ensure
        $stderr.write("\r\e[K") if $stderr.tty?
      end
    end

    class HeapRedactCommand < Command
      USAGE = <<~TEXT
        Usage: mwrap heap redact DUMP -o FILE

        Copies a dump without the contents of its strings and symbols, so that it can be handed on.
        Sizes, classes, paths and the names of variables stay. A name that ends in .gz is gzipped.
      TEXT

      private

      def define_flags(parser)
        parser.on("-o", "--output FILE", "The file, or - for standard output") { |path| @output = path }
      end

      def run(words)
        raise Failure, "heap redact takes one dump, but got #{words.size}. See `#{name} --help`." if words.size != 1

        path = @output.to_s
        raise Failure, "say where to save it: `#{name} DUMP -o FILE`." if path.empty?

        source = words.fetch(0)
        path == "-" ? copy(source, $stdout.binmode) : Heap::Live::PrivateFile.new(path).write { copy(source, _1) }
        0
      end

      def copy(source, out)
        return if Heap::Redactor.copy(source, out)

        raise Failure, "#{Terminal.utf8(source)} is no heap dump. #{Heap::Dump::HOW}"
      rescue Zlib::Error => e
        raise Failure, "#{Terminal.utf8(source)} is a damaged gzip file: #{e.message}. Copy it again."
      end
    end

    class HeapTraceCommand < Command
      include Asking

      USAGE = <<~TEXT
        Usage: mwrap heap trace PID on|off

        Switches Ruby's own allocation tracing. While it is on, new objects carry their line and
        generation into heap dumps, and allocating is several times slower. Take the dump before
        you switch it off: Ruby then forgets the lines.
      TEXT

      private

      def run(words)
        unless words.size == 2 && %w[on off].include?(words.fetch(1))
          raise Failure, "heap trace takes a pid, and then on or off. See `#{name} --help`."
        end

        pid = pid_from(words.fetch(0))
        Remote::Connection.new(pid).ask("heap trace #{words.fetch(1)}")
        $stdout.puts("Tracing of objects is #{words.fetch(1)} in process #{pid}.")
        0
      end
    end
  end
end
