# frozen_string_literal: true

# Takes the cores that test/fuzz/core.c changes, into the folder that is given.
require "fileutils"

ROOT = File.expand_path("../..", __dir__)
TRACKED = [RbConfig.ruby, "#{ROOT}/bin/mwrap"].freeze
SCRIPT = <<~RUBY
  Mwrap.tag("done") { Array.new(9) { "x" * 100_000 } }
  Mwrap.tag("outer") { Mwrap.tag("inner") { $kept = Array.new(5000) { [_1] * 9 }; Process.kill(:XCPU, $$); sleep } }
RUBY

FileUtils.rm_rf(ARGV.fetch(0))
FileUtils.mkdir_p(ARGV.fetch(0))
Dir.chdir(ARGV.fetch(0))
system("gcc", "-DSLOTS=120", "-pthread", "-fno-builtin", "#{ROOT}/test/fixtures/core_subject.c", "-o", "subject",
       exception: true)
system("g++", "#{ROOT}/test/fixtures/core_types.cpp", "-o", "types", exception: true)
{ plain: %w[./subject table sbrk rings threads], mapped: %w[./subject no_brk guards after_free],
  types: %w[./types], tracked: [*TRACKED, "./subject", "shared", "threads"],
  plain_ruby: [RbConfig.ruby, "--disable=gems", "-e", "Process.kill(:XCPU, $$); sleep"],
  ruby: [*TRACKED, "--stack", "all", "--objects", "16k", RbConfig.ruby, "--disable=gems", "-rmwrap", "-e", SCRIPT] }
  .each do |name, command|
  system({ "RUBYOPT" => nil }, *command, rlimit_core: Process.getrlimit(:CORE).last, out: File::NULL)
  File.rename(Dir.glob("core{,.[0-9]*}").first || abort("The kernel wrote no core here."), "#{name}.core")
end
