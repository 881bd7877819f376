# frozen_string_literal: true

# Short-lived strings, nearly all too long to fit in an object's slot.
words = Array.new(64) { |n| "w#{n}" * (20 + (n * 5)) }
(Float(ENV.fetch("SCALE", 1)) * 700_000).to_i.times do |n|
  line = words[n % 64] + words[n % 61]
  line << " end"
  line.b.upcase!
end
