# frozen_string_literal: true

require_relative "../repeat"

# Two million small blocks, all live at once. Appending moves a string's bytes out of its slot.
texts = Array.new(4) { |n| "x" * (32 + (8 * n)) }
KEPT = [] # rubocop:disable Style/MutableConstant
Bench.repeat(2_000_000) { |n| KEPT << (+"" << texts[n % 4]) }
