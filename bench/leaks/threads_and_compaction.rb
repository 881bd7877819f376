# frozen_string_literal: true

# Two threads leak, and each compacts the heap five times.
def leak(list)
  80_000.times do
    9.times { Object.new }
    list = [list]
  end
  GC.compact
  list
end
KEPT = Array.new(2) { Thread.new { 5.times.inject(nil) { |list, _| leak(list) } } }.map(&:value)
