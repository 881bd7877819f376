# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = "mwrap"
  # Read, not required: Bundler evaluates this in processes that may load another copy later.
  spec.version = File.read(File.join(__dir__, "lib/mwrap/version.rb"))[/VERSION = "(.+)"/, 1]
  spec.authors = ["The mwrap maintainers"]
  spec.license = "MIT"
  spec.summary = "Finds the Ruby line behind a process's memory, and says why it grows"
  spec.description = "A memory profiler that charges Ruby's objects, malloc's blocks and mappings to the lines that " \
                     "caused them. It diagnoses leaks, spikes and fragmentation in a server, and guards tests."
  spec.metadata["rubygems_mfa_required"] = "true"

  spec.required_ruby_version = ">= 3.1"
  spec.requirements = ["On 64-bit Linux with glibc: liburcu and its headers (Debian: liburcu-dev)"]

  spec.files = Dir.glob(%w[ext/**/*.{c,h,rb} lib/**/*.{rb,html,css,js} sig/**/*.rbs docs/*.md examples/*.rb
                           README.md LICENSE], base: __dir__)
  # The folders are internal, and RDoc would take seconds over them at each install.
  spec.rdoc_options = %w[--exclude lib/mwrap/[^/]+/]
  spec.executables = ["mwrap"]
  spec.extensions = Dir.glob("ext/*/extconf.rb", base: __dir__)
end
