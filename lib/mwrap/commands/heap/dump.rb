# frozen_string_literal: true

require_relative "../asking"
require_relative "../command"
require_relative "../../formats/units"
require_relative "../../heap/live/download"
require_relative "../../heap/live/private_file"

module Mwrap
  module Commands
    # mwrap heap dump PID -o FILE
    class HeapDump < Command
      include Asking

      USAGE = <<~TEXT
        Usage: mwrap heap dump PID -o FILE

        Saves the Ruby objects of a running process, which pauses only to fork. The file holds the
        program's strings, so only you may read it. A name that ends in .gz is gzipped.
      TEXT

      private

      def name = "mwrap heap dump"
      def usage = USAGE

      def define_flags(parser)
        parser.on("-o", "--output FILE", "The file, or - for standard output") { |path| @output = path }
      end

      def run(words)
        raise Failure, "heap dump takes one pid, but got #{words.size}. See `#{name} --help`." if words.size != 1

        pid = pid_from(words.fetch(0))
        path = @output.to_s
        raise Failure, "say where to save it: `#{name} #{pid} -o FILE`." if path.empty?

        save(Mwrap::Heap::Live::Download.new(pid), path)
        0
      rescue Errno::EPIPE
        0 # The reader, such as `head`, has all it wants.
      rescue SystemCallError => e
        raise Failure, "cannot write to #{@output}: #{Terminal.reason(e)}."
      end

      def save(download, path)
        return copy(download, $stdout.binmode) if path == "-"

        Mwrap::Heap::Live::PrivateFile.new(path).write { |out| copy(download, out) }
        Terminal.say("saved. `mwrap heap top #{path}` shows what keeps most alive.") if $stderr.tty?
      end

      def copy(download, out)
        shown = 0
        download.copy_to(out) do |size|
          $stderr.write("\r#{Formats::Units.bytes(shown = size)}\e[K") if size - shown > 4 << 20 && $stderr.tty?
        end
      ensure
        $stderr.write("\r\e[K") if $stderr.tty?
      end
    end
  end
end
