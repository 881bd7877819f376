# frozen_string_literal: true

require "test_helper"
require "support/diagnosing"

# Each program of test/fixtures/diagnose, exact and sampled, REPEAT times (default 10).
class DiagnosesSoak < MwrapTest
  include Diagnosing

  ANSWERS.keys.product([[], SAMPLED], [*1..Integer(ENV.fetch("REPEAT", 10))]) do |name, flags, run|
    define_method("test_#{name}#{"_sampled" if flags.any?}_#{run}") { assert_diagnosed(name, *flags) }
  end
end
