# frozen_string_literal: true

require "test_helper"
require "support/leak_cases"

# Every real case with the default limits, and the clean ones REPEAT times (default 20).
class VerdictsSoak < MwrapTest
  include LeakCases

  LeakCases::ALL.each_value do |example|
    (example.name.start_with?("clean_") ? Integer(ENV.fetch("REPEAT", 20)) : 1).times do |run|
      define_method("test_#{example.name}_#{run + 1}") { assert_verdict(example) }
    end
  end
end
