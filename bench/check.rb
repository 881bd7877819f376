# frozen_string_literal: true

# How long a check of each path takes in an integration test of a Rails application, whose bundle must be installed.
#
#   ruby bench/check.rb APPLICATION PATH...
require_relative "support"

TEST = <<~'RUBY'
  require "./config/environment"
  require "rails/test_help"
  require "mwrap"

  Class.new(ActionDispatch::IntegrationTest) do
    test "check" do
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      result = Mwrap.check { get ENV.fetch("CHECKED") }
      seconds = Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
      verdict = result.clean? ? "clean" : result.found.first&.verdict || "none"
      printf("\nchecked: %s in %.1f s, %d iterations\n", verdict, seconds, result.iterations)
      assert_response :success
    end
  end
RUBY
LAUNCHER = [RbConfig.ruby, "#{Bench::ROOT}/bin/mwrap", "--stack", "all"].freeze

application, *paths = ARGV
abort "Usage: ruby bench/check.rb APPLICATION PATH..." if paths.empty?

rows = paths.map do |path|
  results = [[], LAUNCHER].map do |launcher|
    command = [*launcher, RbConfig.ruby, "-I#{Bench::ROOT}/lib", "-e", TEST]
    Bench.run({ "RAILS_ENV" => "test", "CHECKED" => path }, *command, chdir: application)[/^checked: (.*)/, 1]
  end
  ["`#{path}`", *results]
end
Bench.table(["Path", "No launcher", "`mwrap --stack all`"], rows)
