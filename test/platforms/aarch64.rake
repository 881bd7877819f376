# frozen_string_literal: true

desc "Cross-compile, and run a choice of the tests on Debian's arm64 kernel and Ruby under qemu-system"
task "test:aarch64" do
  require "yaml"
  require_relative "aarch64/guest"
  chosen = YAML.load_file("#{__dir__}/aarch64/tests.yml")
  files = Globs.expand(*(ENV["TEST"]&.split(",") || chosen.keys))
  names = ENV["TEST"] ? [] : chosen.values.flatten
  options = names.any? ? ["--name", "/\\A(#{names.join("|")})\\z/"] : ENV.fetch("TESTOPTS", "").split

  guest = Aarch64Guest.new
  guest.compile(EXTENSIONS, BUILD_OPTIONS)
  passed = guest.test(files, options)
  raise "No test passed on aarch64" if passed.empty?
  raise "These did not run on aarch64: #{(names - passed).join(", ")}" if (names - passed).any?
end
