# frozen_string_literal: true

require_relative "procfs"

module Mwrap
  # Writes a file so that a reader sees the old one or the new one, never part of one. Where the file system
  # allows, the new one has no name until it is whole, so that even a killed process leaves nothing behind.
  class AtomicFile
    TEMPORARY = /\A\.mwrap-(\d+)-\h{12}\.tmp\z/
    MOST_LINKS = 40
    # What a folder answers when a file in it can be written but not replaced, such as one that Docker mounted.
    IRREPLACEABLE = [Errno::EACCES, Errno::EPERM, Errno::EROFS, Errno::EBUSY].freeze

    class << self
      # Yields a new file, which replaces `path`, or the file that it links to, if the block returns. It gets the
      # old one's owner and mode, unless `permissions` are given. Pipes, devices and descriptors are written in place.
      def write(path, permissions: nil, fsync: true, &block)
        return in_place(path, &block) if stream?(path)

        new(target(path), permissions).replace(fsync, &block)
      end

      # Yields a scratch file on the same disk as `path`, and removes it afterwards.
      def temporary(path, permissions:, &block)
        new(stream?(path) ? File.join(scratch_folder, "mwrap") : target(path), permissions).open(&block)
      end

      def stream?(path) = File.exist?(path) && (!File.file?(path) || target(path).start_with?("/proc/"))

      # Chooses as Dir.tmpdir does, but without printing a warning for each folder that it passes over.
      def scratch_folder
        found = [*ENV.values_at("TMPDIR", "TMP", "TEMP").compact, "/tmp", "."].find do |folder|
          File.directory?(folder) && File.writable?(folder) && (File.sticky?(folder) || !File.world_writable?(folder))
        end
        raise Error, "there is no temporary folder that can be written. Set TMPDIR to one." unless found

        File.absolute_path(found)
      end

      private

      # A regular file here is one that the shell opened, as behind /dev/stdout. It may have been opened with >>.
      def in_place(path)
        File.open(path, File.file?(path) ? "ab" : "wb") do |file|
          file.sync = true
          yield file
        end
      end

      # Follows links, even to a file that does not exist yet, but not the links of /proc to open descriptors.
      def target(path)
        MOST_LINKS.times do
          raise Errno::EISDIR if path.b.end_with?("/")

          folder = File.realpath(File.dirname(path.b)).b
          path = File.join(folder, File.basename(path.b))
          return path if folder.start_with?("/proc/") || !File.symlink?(path)

          link = File.readlink(path).b
          path = link.start_with?("/") ? link : File.join(folder, link)
        end
        raise Errno::ELOOP
      end
    end

    def initialize(path, permissions)
      @path = path
      @permissions = permissions
      @old = (File.stat(path) if File.file?(path))
      @folder = File.dirname(path)
      @name = nil
    end

    def replace(fsync)
      raise Errno::EACCES if @old && !File.writable?(@path)

      self.open do |file|
        yield file
        fsync ? file.fsync : file.flush
        install(file)
      end
    end

    def open
      @file = file = create
      file.sync = true # A fork of the program would write buffered data a second time.
      yield file
    ensure
      @name&.then { |name| remove(name) }
      @file&.close
    end

    private

    def mode = @permissions || (@old ? 0o600 : 0o666)
    def new_name = @name = File.join(@folder, ".mwrap-#{Process.pid}-#{Random.urandom(6).unpack1("H*")}.tmp")

    def create
      unnamed || named
    rescue *IRREPLACEABLE
      raise unless @old

      @folder = AtomicFile.scratch_folder
      unnamed || named
    end

    # Giving it a name later needs /proc.
    def unnamed
      File.new(@folder, Native::TMPFILE | File::RDWR, mode).binmode if Procfs.exist?(:self)
    rescue Errno::EOPNOTSUPP, Errno::EISDIR, Errno::EINVAL
      nil
    end

    def named
      remove_abandoned
      File.new(new_name, "w+bx", mode).tap { |file| lock(file) }
    end

    # Removes what killed processes left. A pid may be another container's or machine's, so the lock is tested too.
    def remove_abandoned
      Dir.each_child(@folder, encoding: Encoding::BINARY) do |child|
        pid = child[TEMPORARY, 1]
        next if !pid || Procfs.exist?(pid.to_i)

        name = File.join(@folder, child)
        File.open(name, File::RDWR | File::NOFOLLOW | File::NONBLOCK) { |file| remove(name) if lock(file) }
      end
    rescue SystemCallError
      nil
    end

    def lock(file)
      file.flock(File::LOCK_EX | File::LOCK_NB)
    rescue SystemCallError
      false
    end

    def install(file)
      return overwrite(file) if @folder != File.dirname(@path)

      @old&.then { |old| inherit(file, old) unless @permissions }
      give_name(file) unless @name
      File.rename(@name.to_s, @path)
    rescue *IRREPLACEABLE
      @old ? overwrite(file) : raise
    end

    # Where a sandbox forbids the link, a copy has to do.
    def give_name(file)
      Native.link(Procfs.path(:self, "fd/#{file.fileno}"), new_name)
    rescue SystemCallError
      File.open(new_name, "wbx", file.stat.mode & 0o777) { |copy| IO.copy_stream(file, copy, nil, 0) }
    end

    def inherit(file, old)
      [[nil, old.gid], [old.uid, nil]].each do |owner, group|
        file.chown(owner, group)
      rescue SystemCallError
        nil # Only root may give a file away.
      end
      file.chmod(old.mode & 0o777)
    rescue Errno::EPERM, Errno::EOPNOTSUPP
      nil # This file system has no modes.
    end

    # The last resort. It writes what lies past the old end first, so that a full disk leaves the old contents.
    def overwrite(file)
      File.open(@path, File::WRONLY) do |out|
        @permissions&.then { |permissions| out.chmod(permissions) }
        kept = out.size
        extend_from(file, out, kept)
        out.rewind
        IO.copy_stream(file, out, kept, 0)
        out.truncate(file.size)
      end
    end

    def extend_from(file, out, size)
      out.sync = true
      out.seek(size)
      IO.copy_stream(file, out, nil, size)
    rescue SystemCallError
      out.truncate(size)
      raise
    end

    def remove(name)
      File.unlink(name)
    rescue SystemCallError
      nil # It has been renamed, or was never made.
    end
  end
end
