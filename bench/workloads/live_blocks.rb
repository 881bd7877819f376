# frozen_string_literal: true

# Two million small blocks, all live at once. Appending moves a string's bytes out of its slot.
texts = Array.new(4) { |n| "x" * (32 + (8 * n)) }
KEPT = Array.new((Float(ENV.fetch("SCALE", 1)) * 2_000_000).to_i) { |n| +"" << texts[n % 4] }
