# frozen_string_literal: true

require_relative "image"

module Mwrap
  class Attachment
    # The process to attach to, as /proc shows it. Nothing here pauses it.
    class Target
      HAS_NOT_EXECED = 0x40
      API_VERSION = RUBY_VERSION.split(".").first(2).map(&:to_i).freeze
      NO_PERMISSION = "may not be traced from here. Run this as root (sudo), or as its user with " \
                      "`sysctl kernel.yama.ptrace_scope=0`. A container needs --cap-add=SYS_PTRACE."

      attr_reader :pid

      def initialize(pid)
        @pid = pid
      end

      def refuse(why) = raise(Failure, "process #{pid} #{why}")
      def ended? = !status("State").match?(/\A[^ZX]/)
      def user = status("Uid").split.fetch(1).to_i

      # A path of the process's own, as seen from here.
      def reach(path) = "/proc/#{pid}/root#{path}"

      # Its forks and theirs, without any that has gone on to run another program.
      def workers
        Remote::Sockets.descendants(pid).each_with_object([pid]) do |other, family|
          family << other if family.include?(Remote::Sockets.parent(other) || 0) && Target.new(other).fork?
        end.drop(1)
      end

      def fork?
        !ended? && File.binread("/proc/#{pid}/stat").rpartition(")").last.split[6].to_i.anybits?(HAS_NOT_EXECED)
      rescue SystemCallError
        false
      end

      def check(files)
        check_state
        check_version
        check_files(files)
      rescue Errno::EACCES, Errno::EPERM
        refuse(NO_PERMISSION)
      rescue SystemCallError, EOFError
        refuse("ended, or ran another program, while it was being looked at.")
      end

      def ruby
        @ruby ||= images(/ruby/).find { |image| image.address_of("ruby_api_version") } ||
                  refuse("is not a Ruby. Give the pid of the Ruby process itself, and not of a shell or a wrapper.")
      end

      def libc
        @libc ||= images(/\Alibc[.-]/).find { |image| image.address_of("__mmap") } ||
                  refuse("does not use glibc 2.26 or later as a shared library, which mwrap needs.")
      end

      private

      def status(key) = Remote::Sockets.status(pid)[/^#{key}:\s*(.*)/, 1].to_s

      def check_state
        refuse("does not exist, or has ended.") if ended?
        refuse("is a thread. Give its process, #{status("Tgid")}.") unless status("Tgid").to_i == pid
        tracer = status("TracerPid").to_i
        refuse("is being traced by process #{tracer}. End that debugger or strace first.") if tracer.positive?
        refuse("is stopped. Let it go on first: `kill -CONT #{pid}`.") if status("State").start_with?("T")
      end

      def check_version
        version = ruby.read(ruby.address_of("ruby_api_version").to_i, "l2", 8)
        return libc if version == API_VERSION

        refuse("runs Ruby #{version.join(".")}, and this mwrap was built for Ruby #{API_VERSION.join(".")}. " \
               "Install the gem with that Ruby, and use its mwrap command.")
      end

      def check_files(files)
        unseen = files.find { |file| File.size?(reach(file)) != File.size(file) } or return

        refuse("cannot see #{unseen}, as when it is in a container. Install the gem there, and attach from inside.")
      end

      # The program itself, and the libraries with such a name.
      def images(name)
        program = File.readlink("/proc/#{pid}/exe").b
        maps = File.binread("/proc/#{pid}/maps")
        maps.scan(/^(\h+)-\h+ r.+? 0{8} \S+ \d+ +(\S.*)$/n).filter_map do |start, path|
          Image.new(pid, start.to_s.hex) if path == program || File.basename(path.to_s).match?(name)
        end
      end
    end
  end
end
