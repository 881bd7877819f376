# frozen_string_literal: true

require "digest"
require "json"
require_relative "../../support/atomic_file"
require_relative "../../support/procfs"
require_relative "../../support/terminal"

module Mwrap
  module Web
    # Remembers data about each process between requests. It uses files, because the next request may go to another
    # worker, and falls back to memory if it cannot have a private folder.
    class Store
      MOST_ENTRIES = 512
      NAME = /\A(?<host>\h+)-(?<pid>\d+)-/

      def initialize
        @memory = {}
        @lock = Mutex.new
        @failure = nil
      end

      def problem
        return unless @failure

        "Readings cannot be kept in #{folder}: #{@failure}. Each worker keeps its own, so reloads may differ. " \
          "Set TMPDIR to a folder that can be written."
      end

      def read(snapshot, subject)
        name = name(snapshot, subject)
        JSON.parse(@lock.synchronize { @memory[name] } || File.read("#{private_folder}/#{name}"))
      rescue SystemCallError, JSON::ParserError, EncodingError
        nil
      end

      def write(snapshot, subject, value)
        name = name(snapshot, subject)
        text = JSON.generate(value)
        @lock.synchronize do
          @memory.delete(name)
          save(name, text)
        rescue SystemCallError => e
          @failure = Terminal.reason(e)
          @memory[name] = text
          @memory.shift if @memory.size > MOST_ENTRIES
        end
      end

      private

      def folder = "#{ENV["TMPDIR"].to_s.b[%r{\A/.+}m] || "/tmp"}/mwrap-web-#{Process.euid}"
      def host(snapshot) = Digest::SHA256.hexdigest(snapshot.facts.bytes("host"))[0, 8]

      def name(snapshot, subject)
        "#{host(snapshot)}-#{snapshot.pid}-#{snapshot.facts.number("started")}-#{subject}.json"
      end

      def private_folder
        stat = File.lstat(folder)
        stat.directory? && stat.owned? && stat.mode.nobits?(0o077) ? folder : raise(Errno::EACCES)
      end

      def make_folder
        Dir.mkdir(folder, 0o700)
      rescue Errno::EEXIST
        nil
      end

      def save(name, text)
        make_folder
        path = "#{private_folder}/#{name}"
        prune(name[NAME, "host"]) unless File.exist?(path)
        AtomicFile.write(path, permissions: 0o600, fsync: false) { |file| file.write(text) }
        @failure = nil
      end

      # Removes the files of ended processes. Another container's pids cannot be checked, so its oldest files go.
      def prune(host)
        ended, others = Dir.children(folder).grep(NAME).partition do |name|
          name[NAME, "host"] == host && !Procfs.exist?(name[NAME, "pid"].to_i)
        end
        oldest = others.min_by([others.size - MOST_ENTRIES + 1, 0].max) { |name| File.mtime("#{folder}/#{name}") }
        (ended + oldest).each { |name| File.unlink("#{folder}/#{name}") }
      rescue Errno::ENOENT
        nil # Another worker removed the file first.
      end
    end
  end
end
