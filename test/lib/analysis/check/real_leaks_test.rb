# frozen_string_literal: true

require "test_helper"
require "support/leak_cases"

# A quick selection. test/soak/verdicts.rb runs every case with the default limits.
class RealLeaksTest < MwrapTest
  include LeakCases

  ITERATIONS = { "fiddle_malloc" => 500, "json_throw" => 200, "expand_path_encoding" => 500,
                 "nokogiri_xpath_prefix" => 300, "clean_lru" => 20_000, "clean_fragmentation" => 20_000 }.freeze

  LeakCases.for_this_ruby.select { |example| ITERATIONS.key?(example.name) }.each do |example|
    define_method("test_#{example.name}") { assert_verdict(example, "--iterations", ITERATIONS[example.name].to_s) }
  end
end
