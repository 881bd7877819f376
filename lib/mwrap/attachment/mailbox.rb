# frozen_string_literal: true

module Mwrap
  class Attachment
    # A file in which the job says how it went. A job that finds it gone does nothing.
    # The job writes a newline when it begins, then what went wrong, if anything, and a NUL.
    class Mailbox
      FOLDERS = %w[/tmp /dev/shm].freeze

      # As the process sees it.
      attr_reader :path

      def self.open(target)
        mailbox = new(target)
        begin
          yield mailbox
        ensure
          mailbox.close
        end
      end

      def initialize(target)
        @target = target
        @file = FOLDERS.lazy.filter_map { |folder| create(folder) }.first ||
                target.refuse("has nowhere to put a control socket. Make its #{FOLDERS.join(" or ")} writable.")
      end

      def taken? = @file.size.positive?
      def answer = taken? ? @file.pread(4096, 0)[/\A\n(.*)\0/mn, 1]&.force_encoding(Encoding::UTF_8) : nil

      def withdraw
        File.unlink(@target.reach(path))
      rescue SystemCallError
        # The job has removed it, or else the process has ended, and its view of the files with it.
        File.unlink(path) if File.identical?(path, @file)
      end

      def close
        withdraw
        @file.close
      end

      private

      def create(folder)
        @path = "#{folder}/mwrap-attach-#{Random.urandom(12).unpack1("H*")}"
        file = File.new(@target.reach(path), File::RDWR | File::CREAT | File::EXCL, 0o600)
        file.chown(@target.user, -1) if Process.euid.zero?
        file
      rescue SystemCallError
        nil
      end
    end
  end
end
