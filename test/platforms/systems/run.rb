# frozen_string_literal: true

# run.rb SYSTEM COMPILER: builds the extensions, proves that this is that system, and runs the tests that depend on it.
require "etc"
require "rbconfig"
require_relative "../../support/globs"

TESTS = [
  "test/{ext/*,safety}/*_test.rb", "test/lib/analysis/{memory,replay}/*_test.rb",
  "test/lib/analysis/heap/live_*_test.rb", "test/lib/cli/{doctor,leaks,memory}_test.rb",
  "test/lib/processes/{attach,launcher}_test.rb"
].freeze

# As in the Gemfile. Bundler would resolve the linters too, which takes minutes in a new root.
GEMS = { "minitest" => "~> 5.25", "rake" => "~> 13.0", "rake-compiler" => "~> 1.2",
         "rspec-expectations" => "~> 3.12" }.freeze
BROWSER = { "ReplayTest#test_the_page_plots_each_allocator" => "it needs a browser",
            "ReplayTest#test_text_and_page_show_the_setting_behind_each_name" => "it needs a browser" }.freeze

# What each system must have, and the tests that cannot run there, each with its reason.
SYSTEMS = {
  "old_glibc" => {
    glibc: "= 2.28", compiler: ["GCC", "~> 8.5"],
    left_out: { "StaticRubyTest" => "the static Ruby is built on a newer glibc", **BROWSER }
  },
  "new_glibc" => {
    glibc: ">= 2.43", compiler: ["GCC", ">= 16"],
    left_out: { "StaticRubyTest" => "the static Ruby is of another version",
                "LinesTest#test_yjit_switched_on_later" => "Debian builds Ruby without YJIT", **BROWSER }
  },
  "clang" => { glibc: ">= 2.28", compiler: ["clang", ">= 14"], left_out: BROWSER }
}.freeze

def prove(what, version, requirement)
  puts "#{what} #{version}"
  return if version && Gem::Requirement.new(requirement).satisfied_by?(Gem::Version.new(version))

  abort "This run needs #{what} #{requirement}."
end

wanted = SYSTEMS.fetch(ARGV.fetch(0))
$stdout.sync = true
# Warnings are errors, and so is a test that is skipped.
ENV["CI"] = "true"

GEMS.each do |name, requirement|
  next if Gem::Specification.find_all_by_name(name, requirement).any?

  system(RbConfig.ruby, "-S", "gem", "install", "--no-document", name, "--version", requirement, exception: true)
end

puts RUBY_DESCRIPTION
prove("glibc", Etc.confstr(Etc::CS_GNU_LIBC_VERSION)[/[\d.]+/], wanted[:glibc])
system({ "MAKEFLAGS" => "-j2 CC=#{ARGV.fetch(1).gsub(" ", "\\ ")}" },
       RbConfig.ruby, "-S", "rake", "--quiet", "compile", out: File::NULL, exception: true)

# The C library's start files add the name of the compiler that built them, so the newest version is the extension's.
compiler, versions = wanted[:compiler]
Globs.expand("lib/mwrap/mwrap{,_core,_heap,_replay}.so").each do |library|
  names = IO.popen(["readelf", "--string-dump=.comment", library], &:read)
  found = names.scan(/#{compiler}(?:: \(.*?\)| version) ([\d.]+)/).flatten.max_by { Gem::Version.new(_1) }
  prove("#{library} built by #{compiler}", found, versions)
end

wanted[:left_out].each { |name, reason| puts "Left out: #{name}, because #{reason}" }
files = Globs.expand(*(ENV.fetch("TEST", "").empty? ? TESTS : ENV["TEST"].split(",")))
left_out = wanted[:left_out].keys.map { "^#{_1}\\b" }.join("|")
command = [RbConfig.ruby, "-Itest", "-Ilib", "-e", "gem 'minitest', '#{GEMS["minitest"]}'",
           *files.flat_map { ["-e", "require './#{_1}'"] }, "--", *ENV.fetch("TESTOPTS", "").split,
           *("--exclude=/#{left_out}/" unless left_out.empty?)]
output = IO.popen(command) { |tests| tests.each_char.map { _1.tap { |char| print char } }.join }
abort "A test failed." unless Process.last_status.success?
abort "No test ran." unless output.scrub.match?(/^[1-9]\d* runs, [1-9]\d* assertions, 0 failures, 0 errors/)
