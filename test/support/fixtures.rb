# frozen_string_literal: true

require "digest/sha1"
require "monitor"

# Builds the C and C++ programs that the tests run, and finds the allocators.
module Fixtures
  BUILT = File.join(Children::ROOT, "tmp/fixtures")
  BUNDLED_GEMS = File.join(RbConfig::CONFIG["rubylibprefix"], "gems", RbConfig::CONFIG["ruby_version"])
  ALLOCATORS = { glibc: nil, jemalloc: "libjemalloc.so.2", tcmalloc: "libtcmalloc_minimal.so.4",
                 mimalloc: "libmimalloc.so" }.freeze

  @locks = Hash.new { |locks, key| locks[key] = Monitor.new }.extend(MonitorMixin)
  @made = {}

  def self.once(key)
    @locks.synchronize { @locks[key] }.synchronize { @made[key] ||= yield }
  end

  private

  # Unoptimised and exported, so that every call is made and every function has a name.
  def fixture(name, *flags)
    compiler = name.end_with?(".cpp") ? %w[g++ -std=c++17] : %w[gcc -D_GNU_SOURCE]
    compile(File.basename(name, ".*"), *compiler, "-O0", "-fno-builtin", "-rdynamic",
            File.join(Children::ROOT, "test/fixtures", name), *flags, "-ldl")
  end

  def fixture_library(name, *flags) = fixture(name, "-shared", "-fPIC", *flags)

  def ruby_headers = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { |path| "-isystem#{path}" }

  # Builds a Ruby extension into the children's working folder.
  def extension(name) = FileUtils.cp(fixture_library("#{name}.c", *ruby_headers), "#{folder}/#{name}.so")

  def compile(name, *command)
    Fixtures.once(command) do
      output = File.join(BUILT, "#{name}-#{Digest::SHA1.hexdigest(command.join(" "))[0, 8]}")
      FileUtils.mkdir_p(BUILT)
      succeed(*command, "-g", "-Wall", "-Wextra", *("-Werror" if ENV["CI"]), "-pthread", "-o", output)
      output
    end
  end

  # Yields the name, the environment and the link flags of each way to get each allocator.
  def each_allocator
    yield "glibc", {}, []
    ALLOCATORS.compact.each do |name, library|
      yield "#{name}, preloaded", { "LD_PRELOAD" => library }, []
      yield "#{name}, linked", {}, ["-Wl,--no-as-needed", "-l:#{library}"]
    end
  end

  # Installs a gem and its dependencies in a folder of their own. Returns the environment in which a child loads
  # exactly those. It sees no gems of the machine's, except the ones that come with Ruby.
  def with_gem(name, version)
    home = Fixtures.once([name, version]) do
      File.join(BUILT, "#{name}-#{version}-ruby-#{RUBY_VERSION}").tap do |path|
        next if Dir.glob("#{path}/specifications/#{name}-#{version}{,-*}.gemspec").any?

        succeed(Children::RUBY, *%W[-S gem install --no-document #{name} -v #{version} --install-dir #{path}])
      end
    end
    { "GEM_HOME" => home, "GEM_PATH" => "#{home}:#{BUNDLED_GEMS}", "RUBYOPT" => "-r#{__dir__}/pinned_gems.rb" }
  end

  def with_active_record
    homes = [with_gem("activerecord", "7.2.2.1"), with_gem("sqlite3", "1.7.3")]
    homes.first.merge("GEM_PATH" => homes.map { _1["GEM_PATH"] }.join(":"))
  end
end
