# frozen_string_literal: true

require "bundler"
require "rake/extensiontask"
require "rake/testtask"
require_relative "ext/mwrap_core/sources"
require_relative "test/support/globs"

EXTENSIONS = Dir.glob("ext/*/extconf.rb").map { |path| path.split("/")[1] }
BUILT_FOR = "tmp/built-for"
BUILD_OPTIONS = [*("--enable-werror" if ENV["CI"]), *("--enable-debug" if ENV["MWRAP_DEBUG"])].freeze
BENCHMARKS = %w[cpu accuracy ledger startup scaling pause report scan breakdown polling tags heap trace
                core].freeze
SOURCES = FileList["ext/**/*.{c,h}"]

# Every Ruby builds to the same file, and a Makefile lists the sources that it was made from.
task :fresh do
  build = [RbConfig.ruby, RUBY_VERSION, *BUILD_OPTIONS, *SOURCES].join("\n")
  next if File.exist?(BUILT_FOR) && File.read(BUILT_FOR) == build

  rm_rf [*Dir.glob("lib/mwrap/*.so"), "tmp/#{RUBY_PLATFORM}"], verbose: false
  mkdir_p "tmp", verbose: false
  File.write(BUILT_FOR, build)
end
task compile: :fresh

ENV["MAKEFLAGS"] ||= "-j4"
EXTENSIONS.each do |name|
  Rake::ExtensionTask.new(name) do |extension|
    extension.lib_dir = "lib/mwrap"
    extension.source_pattern = name == "mwrap_core" ? "{**,../mwrap/*}/*.{c,h}" : "**/*.{c,h}"
    extension.config_options.concat(BUILD_OPTIONS)
  end
end

PREBUILT_FOR = %w[3.1 3.2 3.3 3.4 4.0].freeze
# These get a gem with no extension, so that installing it needs not even make.
UNSUPPORTED = %w[universal-darwin java x64-mingw-ucrt x86_64-linux-musl aarch64-linux-musl].freeze

def build_gem(spec, folder, platform = "ruby")
  spec = spec.dup.tap { |copy| copy.platform = platform }
  spec.extensions = spec.requirements = [] unless platform == "ruby"
  yield spec
  target = File.expand_path("pkg/#{spec.file_name}")
  Dir.chdir(folder) { Gem::Package.build(spec, false, false, target) }
end

desc "Build the source gem and each platform's gem into pkg. RUBIES=3.4,4.0 prebuilds for those alone"
task :gems do
  require "rubygems/package"
  rubies = ENV["RUBIES"]&.split(",")&.sort || PREBUILT_FOR
  source = Gem::Specification.load("mwrap.gemspec")
  stage = File.expand_path("tmp/prebuilt")
  rm_rf [stage, "pkg"], verbose: false
  mkdir_p [stage, "pkg"], verbose: false
  sh "cp", "--parents", *source.files, stage, verbose: false
  ["ruby", *UNSUPPORTED].each do |platform|
    # An older RubyGems would take a gem for musl on glibc too.
    build_gem(source, stage, platform) { |spec| spec.required_rubygems_version = ">= 3.3.22" if platform[/musl/] }
  end
  Bundler.with_unbundled_env { sh "bin/prebuild", stage, *rubies }
  # In parts, or an older RubyGems would drop the "gnu", and musl would get this gem too.
  build_gem(source, stage, Gem::Platform.new(%w[x86_64 linux gnu])) do |spec|
    spec.files += Dir.glob(%w[lib/mwrap/*/*.so vendor/liburcu/*], base: stage)
    spec.licenses += ["LGPL-2.1-or-later"]
    # A newer Ruby gets the source gem.
    spec.required_ruby_version = [">= #{rubies.first}", "< #{rubies.last.sub(/\d+\z/, &:next)}.dev"]
  end
end

# The other tests run on one Ruby: they are of C alone, or of views and servers that read what these write.
INTERPRETER_TESTS = [
  "test/ext/{binding,control,copy,locate,objects,runs,snapshot}/*_test.rb", "test/ext/ledger/sampling_test.rb",
  "test/ext/lifecycle/{exit,start,threads}_test.rb", "test/ext/scan/api_test.rb",
  "test/safety/{bounds,children,contexts,object_hook,profilers,ruby_stress}_test.rb",
  "test/lib/cli/doctor_test.rb", "test/lib/processes/{attach,auto_start,launcher}_test.rb",
  "test/lib/analysis/check/{api,holders,lineless,real_leaks}_test.rb",
  "test/lib/analysis/heap/{counts,live_*}_test.rb",
  "test/lib/analysis/memory/{compiled_code,parts}_test.rb", "test/lib/analysis/report/loads_test.rb"
].freeze
# These are slow and depend less on the Ruby, so 3.2 and 3.3 are left to the versions on either side.
SLOW_INTERPRETER_TESTS = [
  "test/safety/{platforms,unknown_ruby}_test.rb", "test/docs/programs_test.rb", "test/ext/core/ruby_test.rb",
  "test/ext/watch/*_test.rb", "test/lib/analysis/check/{causes,mappings}_test.rb",
  "test/lib/analysis/diagnose/{tables,threads}_test.rb"
].freeze

# With the debug build, these run as well. The ledger's C tests make builds of their own, so they are left out.
SAFETY_TESTS = ["test/safety/*_test.rb", "test/ext/{lifecycle,scan}/*_test.rb"].freeze
# These make the testing process large, which slows each of its forks, so they get a process of their own.
LARGE_TESTS = ["test/lib/{snapshot,views}/**/*_test.rb", "test/lib/analysis/heap/retained_test.rb"].freeze

# TEST=PATTERN replaces the patterns. One that matches nothing is an error, which Rake would pass over.
def test_task(name, description, patterns, except: [])
  task("#{name}:patterns") { Globs.expand(*(ENV["TEST"]&.split(",") || patterns)) }
  Rake::TestTask.new(name => ["#{name}:patterns", :compile]) do |task|
    task.description = description
    task.libs = %w[test lib]
    task.test_files = FileList[patterns].uniq - FileList[except]
  end
end

# A test that is picked by its file or name may be in either group, so the groups are then one.
apart = ENV["TEST"] || ENV["TESTOPTS"] ? [] : LARGE_TESTS
test_task("test", "Run the tests", ["test/**/*_test.rb"], except: apart)
test_task("test:large", nil, LARGE_TESTS)
task test: "test:large" if apart.any?
test_task("test:interpreter", "Run the tests that depend on Ruby's insides",
          [*INTERPRETER_TESTS, *(SLOW_INTERPRETER_TESTS unless RUBY_VERSION.start_with?("3.2.", "3.3.")),
           *(SAFETY_TESTS if ENV["MWRAP_DEBUG"])])

desc "Run every script of the benchmark on this Ruby"
task(bench: :compile) { BENCHMARKS.each { |script| ruby "bench/#{script}.rb" } }

# Each has a target in test/fuzz, and may have a dictionary there.
FUZZED = {
  "options" => %w[ext/mwrap/base/options.c ext/mwrap/base/quantity.c],
  "request" => %w[ext/mwrap/control/request.c],
  "trace" => %w[ext/mwrap_replay/decoder.c],
  "heap_dump" => FileList["ext/mwrap_heap/{base,dump}/*.c"],
  "core" => FileList["ext/mwrap_core/*/*.c", *BORROWED_BY_CORE_READER.map { "ext/mwrap/#{_1}" }] -
            %w[ext/mwrap_core/command/main.c ext/mwrap_core/stand_ins/own_memory.c]
}.freeze

# The flags that a Makefile of the build has for the preprocessor, with Ruby's headers.
def preprocessor_flags(extension)
  makefile = Dir.glob("tmp/#{RUBY_PLATFORM}/#{extension}/*/Makefile").first
  sum = `make -nB -C #{File.dirname(makefile)}`[/-DMW_SOURCE_SUM=\w+/]
  headers = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { |folder| "-isystem #{folder}" }
  [*File.read(makefile)[/^CPPFLAGS = (.*)/, 1].split.grep(/\A-D/), sum, *headers, "-Iext/mwrap -Iext"].join(" ")
end

# A damaged counter may overflow, which only spoils a figure.
FOR_CORES = "-DMW_READS_CORES -fwrapv -fno-sanitize=float-cast-overflow -fno-sanitize-coverage=trace-cmp " \
            "-Wl,--wrap=mc_read,--wrap=mw_view,--wrap=__sanitizer_cov_8bit_counters_init"

desc "Fuzz each parser with libFuzzer, for SECONDS (default 5). ONLY=core picks one"
task fuzz: :compile do
  ruby "test/fuzz/cores.rb", "tmp/fuzz/cores"
  FUZZED.slice(*ENV.fetch("ONLY", FUZZED.keys)).each do |name, sources|
    program = "tmp/fuzz/#{name}"
    mkdir_p "#{program}.corpus", verbose: false
    sh "clang -g -O1 #{preprocessor_flags("mwrap")} -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all " \
       "#{FOR_CORES if name == "core"} test/fuzz/#{name}.c #{sources.join(" ")} -o #{program}", verbose: false
    shape = name == "core" ? "-max_len=76 -len_control=0 -detect_leaks=0" : "-max_len=6000 -dict=test/fuzz/#{name}.dict"
    sh "CORES='tmp/fuzz/cores/*.core' setarch -R #{program} #{shape} -artifact_prefix=tmp/fuzz/ " \
       "-max_total_time=#{Integer(ENV.fetch("SECONDS", 5))} #{program}.corpus " \
       "2> #{program}.log && tail -1 #{program}.log || { tail -60 #{program}.log; false; }"
  end
end

desc "The very large cases, and a Puma cluster under load for MINUTES (default 10)"
task soak: :compile do
  sh({ "SCALE" => "soak" }, RbConfig.ruby, "-Itest", "test/safety/bounds_test.rb")
  Globs.expand("test/soak/*.rb").each { |script| sh({ "SCALE" => "soak" }, RbConfig.ruby, "-Itest", script) }
end

desc "Run Ruby's own tests of its VM and GC, bare and under mwrap, and compare the results"
task "test:ruby_suite" => :compile do
  source = IO.popen(["bash", "-c", 'source bin/setup.sh; need_ruby_source >&2; printf %s "$cache/ruby-source"'], &:read)
  ruby "test/ruby_suite/compare.rb", source
end

Dir.glob("test/platforms/*.rake").each { |tasks| load tasks }

namespace :lint do
  c_files = SOURCES + FileList["{test,bench}/**/*.{c,h,cpp}"]

  task(:rubocop) { sh "rubocop" }
  task(:steep) { sh "steep check" }
  task(:clang_format) { sh "clang-format", "--dry-run", "--Werror", *c_files, verbose: false }

  task clang_tidy: :compile do
    flags = "#{preprocessor_flags("mwrap")} -DMW_READS_CORES -Wall -Wextra"
    { "c" => "gnu11", "cpp" => "c++17 -fsized-deallocation" }.each do |extension, standard|
      files = c_files.grep(/\.#{extension}\z/).join(" ")
      sh "printf '%s\\n' #{files} | xargs -P2 -I{} clang-tidy --quiet {} -- -std=#{standard} #{flags}", verbose: false
    end
  end
end

desc "Run the linters and the type checker"
task lint: %w[lint:rubocop lint:steep lint:clang_format lint:clang_tidy]
# Compiling changes the whole process's folder, so it must be over before the two begin.
task(lint_and_fuzz: :compile) { multitask(lint_beside_fuzz: %w[lint fuzz]).invoke }

task default: :test
