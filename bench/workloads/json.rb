# frozen_string_literal: true

require "json"
require_relative "../repeat"

order = lambda do |n|
  { "id" => n, "customer" => "Customer number #{n} of the example shop", "note" => "Leave at the door. " * (n % 50),
    "lines" => Array.new(6) { |k| { "sku" => "SKU-#{n}-#{k}", "quantity" => k, "tags" => %w[a b c d e] } } }
end
document = Array.new(100, &order)
Bench.repeat(1_000) { JSON.parse(JSON.generate(document)) }
