# frozen_string_literal: true

require "test_helper"
require "support/leak_cases"

# A quick selection. test/soak/verdicts.rb runs every case with the default limits.
class RealLeaksTest < MwrapTest
  include LeakCases

  ITERATIONS = { "fiddle_malloc" => 500, "json_throw" => 200, "expand_path_encoding" => 500,
                 "nokogiri_xpath_prefix" => 300, "clean_lru" => 20_000, "clean_fragmentation" => 20_000 }.freeze

  ITERATIONS.each do |name, iterations|
    define_method("test_#{name}") { assert_verdict(ALL.fetch(name), "--iterations", iterations.to_s) }
  end

  def test_the_table_lists_every_case
    assert_equal Dir.glob("*.rb", base: FOLDER).sort, [*ALL.keys, "bare_growth"].map { |name| "#{name}.rb" }.sort
  end

  def test_the_table_was_measured_on_the_rubies_that_ci_installs
    pinned = File.read("#{ROOT}/bin/setup.sh")[/conda_rubies=\((.*)\)/, 1].scan(/=([\d.]+)/).flatten

    assert_equal MEASURED, pinned
  end
end
