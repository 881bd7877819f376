# frozen_string_literal: true

# One small object in ten is kept.
KEPT = Array.new(1)
Link = Struct.new(:before, :text)
400_000.times do |id|
  Array.new(16) { |index| "#{index} of #{id}" }
  KEPT[0] = Link.new(KEPT[0], "link #{id}")
end
