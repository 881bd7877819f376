# frozen_string_literal: true

require "rake/extensiontask"
require "rake/testtask"

LIBRARY = "lib/mwrap/mwrap.so"
BUILT_FOR = "tmp/built-for"
SOURCES = FileList["ext/**/*.{c,h}"]

# Every Ruby builds to the same file, and a Makefile lists the sources that it was made from.
task :fresh do
  build = [RbConfig.ruby, RUBY_VERSION, *SOURCES].join("\n")
  next if File.exist?(BUILT_FOR) && File.read(BUILT_FOR) == build

  rm_rf [LIBRARY, "tmp/#{RUBY_PLATFORM}"], verbose: false
  mkdir_p "tmp", verbose: false
  File.write(BUILT_FOR, build)
end
task compile: :fresh

ENV["MAKEFLAGS"] ||= "-j4"
Rake::ExtensionTask.new("mwrap") do |extension|
  extension.lib_dir = File.dirname(LIBRARY)
  extension.source_pattern = "**/*.{c,h}"
  extension.config_options << "--enable-werror" if ENV["CI"]
end

Rake::TestTask.new(test: :compile) do |task|
  task.libs = %w[test]
  task.pattern = "test/**/*_test.rb"
end

desc "Compare CPU and memory with bare Ruby and other profilers"
task(bench: :compile) { %w[run scaling pause report].each { |script| ruby "bench/#{script}.rb" } }

desc "Fuzz the parser of MWRAP with libFuzzer, for SECONDS (default 15)"
task :fuzz do
  mkdir_p "tmp/fuzz/corpus", verbose: false
  sh "clang -g -O1 -D_GNU_SOURCE -Iext/mwrap -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all " \
     "test/fuzz/options.c ext/mwrap/process/options.c ext/mwrap/process/quantity.c -o tmp/fuzz/options"
  sh "setarch -R tmp/fuzz/options -dict=test/fuzz/options.dict -max_len=6000 " \
     "-artifact_prefix=tmp/fuzz/ -max_total_time=#{Integer(ENV.fetch("SECONDS", 15))} tmp/fuzz/corpus " \
     "2> tmp/fuzz/log && tail -1 tmp/fuzz/log || { tail -60 tmp/fuzz/log; false; }"
end

desc "The very large cases, and a Puma cluster under load for MINUTES (default 10)"
task soak: :compile do
  sh({ "SCALE" => "soak" }, RbConfig.ruby, "-Itest", "test/safety/bounds_test.rb")
  ruby "-Itest test/soak/puma.rb"
end

namespace :lint do
  c_files = SOURCES + FileList["{test,bench}/**/*.{c,h,cpp}"]

  task(:rubocop) { sh "rubocop" }
  task(:steep) { sh "steep check" }
  task(:clang_format) { sh "clang-format", "--dry-run", "--Werror", *c_files, verbose: false }

  task clang_tidy: :compile do
    makefile = File.read(Dir.glob("tmp/#{RUBY_PLATFORM}/mwrap/*/Makefile").first)
    headers = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { |folder| "-isystem #{folder}" }
    flags = [*makefile[/^CPPFLAGS = (.*)/, 1].split.grep(/\A-D/), *headers, "-Iext/mwrap -Wall -Wextra"].join(" ")
    { "c" => "gnu11", "cpp" => "c++17 -fsized-deallocation" }.each do |extension, standard|
      files = c_files.grep(/\.#{extension}\z/).join(" ")
      sh "printf '%s\\n' #{files} | xargs -P2 -I{} clang-tidy --quiet {} -- -std=#{standard} #{flags}", verbose: false
    end
  end
end

desc "Run the linters and the type checker"
task lint: %w[lint:rubocop lint:steep lint:clang_format lint:clang_tidy]

task default: :test
