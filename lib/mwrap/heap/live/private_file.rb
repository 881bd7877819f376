# frozen_string_literal: true

module Mwrap
  module Heap
    module Live
      # A dump's file: for its owner alone, and whole or absent.
      class PrivateFile
        def initialize(path)
          @path = path
        end

        def gzip? = @path.b.end_with?(".gz")

        # Yields something that takes `write`, and that compresses if the name asks for it.
        def write(&block)
          # Replacing a device or a pipe would be the end of it.
          return File.open(@path, "wb") { |file| fill(file, block) } if File.exist?(@path) && !File.file?(@path)

          beside do |file|
            fill(file, block)
            file.close
            File.rename(file.path, target)
          end
        end

        # Yields a new file in the same folder, which is gone afterwards.
        def beside
          name = File.join(File.dirname(target), ".mwrap-#{Process.pid}-#{Random.urandom(6).unpack1("H*")}.tmp")
          File.open(name, "w+bx", 0o600) do |file|
            file.sync = true # or a fork of the program would flush it again
            yield file
          ensure
            remove(name)
          end
        end

        private

        def target = File.symlink?(@path) ? File.realdirpath(@path) : @path

        def remove(name)
          File.unlink(name)
        rescue Errno::ENOENT
          nil
        end

        def fill(file, block)
          return block.call(file) unless gzip?

          require "zlib"
          Zlib::GzipWriter.new(file, Zlib::BEST_SPEED, Zlib::DEFAULT_STRATEGY).tap(&block).finish
        end
      end
    end
  end
end
