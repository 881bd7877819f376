# frozen_string_literal: true

require "fiddle"

blocks = Array.new(100_000) do
  Fiddle.malloc(1024)
end
blocks.first(50_000).each { |address| Fiddle.free(address) }
