# frozen_string_literal: true

require_relative "../repeat"

# Short-lived strings, nearly all too long to fit in an object's slot.
words = Array.new(64) { |n| "w#{n}" * (20 + (n * 5)) }
Bench.repeat(250_000) do |n|
  line = words[n % 64] + words[n % 61]
  line << " end"
  line.b.upcase!
end
