# frozen_string_literal: true

require "json"

order = lambda do |n|
  { "id" => n, "customer" => "Customer number #{n} of the example shop", "note" => "Leave at the door. " * (n % 50),
    "lines" => Array.new(6) { |k| { "sku" => "SKU-#{n}-#{k}", "quantity" => k, "tags" => %w[a b c d e] } } }
end
document = Array.new(100, &order)
(Float(ENV.fetch("SCALE", 1)) * 1_000).to_i.times { JSON.parse(JSON.generate(document)) }
