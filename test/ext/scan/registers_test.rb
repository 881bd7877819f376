# frozen_string_literal: true

require "test_helper"

class RegistersScanTest < MwrapTest
  # The blocks of 1,000 and 2,000 bytes are in a general and a vector register. That of 4,000 bytes was made in
  # the same way and is in none, which shows that nothing else holds the others.
  def test_a_block_that_only_another_threads_register_points_to_is_not_lost
    result = mwrap("leaks", "--format", "json", "--", fixture("held_in_registers.c"))
    rows, notes = JSON.parse(result.out).values_at("rows", "notes")

    assert_equal [4000], rows.map { |row| row["lost_bytes"] }, result.to_s
    refute_match(/could not be stopped/, notes.join)
  end
end
