# frozen_string_literal: true

require "bundler"
require "fileutils"
require "rbconfig"

# What the benchmark's scripts share.
module Bench
  ROOT = File.expand_path("..", __dir__)
  SCRATCH = File.join(ROOT, "tmp/bench")
  LIBRARY = File.join(ROOT, "lib/mwrap/mwrap.so")
  WORKLOADS = Dir.glob("*.rb", base: "#{__dir__}/workloads").map { |file| File.basename(file, ".rb") }.freeze

  class << self
    # The variables that the launcher would set, so that the launcher's own start is not measured.
    def preload(options = nil, library: LIBRARY)
      { "LD_PRELOAD" => library, "MWRAP" => ["listen:1", *options].join(",") }
    end

    # Ruby's arguments for running a workload.
    def workload(name) = [*("-r#{gems}" if name == "requests"), "#{__dir__}/workloads/#{name}.rb"]

    # Runs a command outside the project's bundle, and shows its output only if it fails.
    def run(*command, **options)
      output = Bundler.with_unbundled_env { IO.popen(command, err: %i[child out], **options, &:read) }
      Process.last_status.success? ? output : abort("#{command.join(" ")} failed:\n#{output}")
    end

    def median(values) = values.sort.then { |sorted| (sorted[(values.size - 1) / 2] + sorted[values.size / 2]) / 2.0 }

    # Prints Markdown, ready for docs/performance.md.
    def table(header, rows)
      puts [header, header.map { "---" }, *rows].map { |row| "| #{row.join(" | ")} |" }, ""
    end

    private

    # Installs bench/Gemfile for this Ruby, and returns a file that puts those gems on the load path.
    def gems
      folder = "#{SCRATCH}/gems-ruby-#{RUBY_VERSION}"
      setup = "#{folder}/bundle/bundler/setup.rb"
      return setup if File.exist?(setup) && FileUtils.identical?("#{__dir__}/Gemfile", "#{folder}/Gemfile")

      warn "Installing the gems of bench/Gemfile"
      FileUtils.rm_rf(folder)
      FileUtils.mkdir_p(folder)
      FileUtils.cp("#{__dir__}/Gemfile", folder)
      run(RbConfig.ruby, "-S", "bundle", "install", "--standalone", chdir: folder)
      # ActiveRecord calls `gem "sqlite3"`, which the file that Ruby 3.1's Bundler writes leaves to fail.
      File.write(setup, "Kernel.define_method(:gem) { |*| true }\n", mode: "a")
      setup
    end
  end
end
