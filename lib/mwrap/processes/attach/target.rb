# frozen_string_literal: true

require "etc"
require_relative "../../support/failure"
require_relative "../../support/procfs"
require_relative "../../support/terminal"

module Mwrap
  class Attachment
    # The process to attach to, as /proc shows it. Nothing here pauses it.
    class Target
      API_VERSION = RUBY_VERSION.split(".").first(2).map(&:to_i).freeze
      NO_PERMISSION = "may not be traced from here. Run this as root (sudo), or as its user with " \
                      "`sysctl kernel.yama.ptrace_scope=0`. A container needs --cap-add=SYS_PTRACE."

      attr_reader :pid

      def initialize(pid)
        @pid = pid
      end

      def refuse(why) = raise(Failure, "process #{pid} #{why}")
      def ended? = Procfs.ended?(pid)
      def user = status("Uid").split.fetch(1).to_i

      # How to reach one of the process's paths from here.
      def reach(path) = Procfs.rooted(pid, path)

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

      def status(field) = Procfs.status(pid, field).to_s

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

      # The program itself, and each library whose file name matches `name`.
      def images(name)
        program = Procfs.executable(pid)
        Procfs.maps(pid).scan(/^(\h+)-\h+ r.+? 0{8} \S+ \d+ +(\S.*)$/n).filter_map do |start, path|
          Image.new(pid, start.to_s.hex) if path == program || File.basename(path.to_s).match?(name)
        end
      end
    end

    # Reads a program or library from another process's memory. The file on disk is not used: it may be in a container
    # or have been upgraded, and calling an address from the wrong file would crash the process.
    class Image
      MAGIC = "\x7FELF\x02".b.freeze
      LOAD = 1
      DYNAMIC = 2
      STRINGS = 5
      SYMBOLS = 6
      GNU_HASH = 0x6ffffef5

      def initialize(pid, start)
        @memory = Procfs.path(pid, "mem")
        @start = start
        @addresses = {}
      end

      def read(address, format, size) = bytes(address, size).unpack(format).map { |number| Integer(number.to_s) }
      def extent = @start...(bias + loads.map { |_, address, size| address + size }.max.to_i)

      # The address of an exported function or variable, or nil.
      def address_of(name)
        @addresses.fetch(name) { @addresses[name] = tables.key?(GNU_HASH) ? look_up(name) : nil }
      end

      private

      def bytes(address, size) = File.open(@memory, "rb") { |memory| memory.pread(size, address) }
      def word(address) = read(address, "L", 4).fetch(0)
      def loads = segments.select { |type, _, _| type == LOAD }
      def bias = @start - (loads.dig(0, 1).to_i & -Etc.sysconf(Etc::SC_PAGESIZE).to_i)

      def segments
        @segments ||= begin
          header = bytes(@start, 5) == MAGIC ? read(@start, "@32Q@54SS", 64) : [0, 0, 0]
          Array.new(header.fetch(2)) do |n|
            fields = read(@start + header.fetch(0) + (header.fetch(1) * n), "L@16Q@40Q", 48)
            [fields.fetch(0), fields.fetch(1), fields.fetch(2)]
          end
        end
      end

      def dynamic_words
        segments.flat_map { |type, address, size| type == DYNAMIC ? read(bias + address, "Q*", size) : [] }
      end

      def tables = @tables ||= dynamic_words.each_slice(2).to_h { |entry| [entry.fetch(0), entry.fetch(1)] }

      # The loader has already added the bias to the address, unless the dynamic section is read-only.
      def table(tag) = tables.fetch(tag).then { |address| address < bias ? address + bias : address }

      def look_up(name)
        candidates(name).each do |index|
          symbol = read(table(SYMBOLS) + (24 * index), "L@8Q", 16)
          found = bytes(table(STRINGS) + symbol.fetch(0), name.size + 1) == "#{name}\0"
          return bias + symbol.fetch(1) if found && symbol.fetch(1).positive?
        end
        nil
      end

      # The symbol indexes in the name's chain of the GNU hash table. A chain's last entry is odd.
      def candidates(name)
        count, unhashed, filter_words = Array.new(3) { |n| word(table(GNU_HASH) + (4 * n)) }
        buckets = table(GNU_HASH) + 16 + (8 * filter_words.to_i)
        first = word(buckets + (4 * (hash_of(name) % count.to_i)))
        first.zero? ? [] : chain(buckets + (4 * (count.to_i - unhashed.to_i)), first)
      end

      def chain(links, first)
        last = first
        last += 1 while word(links + (4 * last)).even?
        (first..last).to_a
      end

      def hash_of(name) = name.bytes.inject(5381) { |hash, byte| ((hash * 33) + byte) & 0xffffffff }
    end
  end
end
