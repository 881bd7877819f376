# frozen_string_literal: true

require "bundler"

# Each script installs its system, and runs systems/run.rb there. TEST=PATTERN replaces the tests that it chooses.
{ old_glibc: "on glibc 2.28", new_glibc: "on Debian sid", clang: "on a build by clang" }.each do |name, where|
  desc "Run the tests that depend on the system #{where}"
  task("test:#{name}") { Bundler.with_unbundled_env { sh "bash", "test/platforms/systems/#{name}.sh" } }
end
