# frozen_string_literal: true

# The heap does not grow, as the leak fills slots that an earlier spike left free.
KEPT = Array.new(1)
PINS = Array.new(2_000_000) { [] }.select.with_index { |_, index| (index % 200).zero? }
10_000_000.times { Object.new }
800_000.times do
  5.times { Object.new }
  KEPT[0] = [KEPT[0]]
end
