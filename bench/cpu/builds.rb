# frozen_string_literal: true

require "digest/sha1"
require "etc"
require_relative "../support"

module Bench
  # Builds of mwrap.so for this Ruby. They are made and kept under tmp/bench, so lib/mwrap is left alone.
  module Builds
    SOURCES = %w[ext lib].freeze

    class << self
      # The files as they are now, committed or not.
      def checkout
        files = Dir.glob(SOURCES.map { |source| "#{ROOT}/#{source}{,/**/*}" }).select { |path| File.file?(path) }
        digest = Digest::SHA1.hexdigest(files.map { |path| path.b + File.binread(path) }.join)
        build("checkout-#{digest[0, 12]}") { |tar| Bench.run("tar", "-cf", tar, *SOURCES, chdir: ROOT) }
      end

      # Takes the path of an mwrap.so, or anything by which git can name a commit.
      def find(name)
        return File.expand_path(name) if File.file?(name)

        commit = Bench.run("git", "rev-parse", "--short=12", "--verify", "#{name}^{commit}", chdir: ROOT).chomp
        build("commit-#{commit}") { |tar| Bench.run("git", "archive", "-o", tar, commit, *SOURCES, chdir: ROOT) }
      end

      def released(version)
        home = "#{SCRATCH}/mwrap-#{version}-ruby-#{RUBY_VERSION}"
        library = -> { Dir.glob("#{home}/extensions/**/mwrap.so").first }
        library.call || begin
          Bench.run(RbConfig.ruby, *%W[-S gem install --no-document mwrap -v #{version} --install-dir #{home}])
          library.call
        end
      end

      private

      # Unless the build is there already, yields the path at which to write a tar file of its sources.
      def build(name)
        folder = "#{SCRATCH}/builds/#{name}-ruby-#{RUBY_VERSION}"
        return "#{folder}/mwrap.so" if File.exist?("#{folder}/mwrap.so")

        warn "Building #{name}"
        FileUtils.mkdir_p(folder)
        yield "#{folder}/sources.tar"
        [%w[tar -xf sources.tar], [RbConfig.ruby, "ext/mwrap/extconf.rb"], ["make", "-j#{Etc.nprocessors}"]]
          .each { |command| Bench.run(*command, chdir: folder) }
        "#{folder}/mwrap.so"
      end
    end
  end
end
