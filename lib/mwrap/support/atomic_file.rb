# frozen_string_literal: true

module Mwrap
  # Writes a file so that a reader sees the old one or the new one, never part of one.
  module AtomicFile
    class << self
      # Yields a new file, which replaces `path` if the block returns.
      def write(path, permissions: 0o666)
        temporary(path, permissions: permissions) do |file|
          yield file
          file.close
          File.rename(file.path, path)
        end
      end

      # Yields a new file in the same folder as `path`, and removes it afterwards.
      def temporary(path, permissions:)
        name = File.join(File.dirname(path), ".mwrap-#{Process.pid}-#{Random.urandom(6).unpack1("H*")}.tmp")
        File.open(name, "w+bx", permissions) do |file|
          file.sync = true # A fork of the program would write buffered data a second time.
          yield file
        ensure
          remove(name)
        end
      end

      private

      def remove(name)
        File.unlink(name)
      rescue Errno::ENOENT
        nil
      end
    end
  end
end
