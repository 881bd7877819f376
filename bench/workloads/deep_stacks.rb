# frozen_string_literal: true

# Requests that allocate under 150 frames, as they do below Rails' middleware and callbacks.
require "json"
require_relative "../repeat"

# One layer of middleware, which takes three frames.
class Layer
  def initialize(inner) = @inner = inner
  def call(request) = around { @inner.call(request) }

  private

  def around = yield
end

endpoint = lambda do |request|
  rows = Array.new(30) { |n| { "id" => request + n, "text" => "Row #{n} of the page. " * (10 + (n * 2)) } }
  JSON.parse(JSON.generate(rows)).map { |row| row["text"].upcase }.join("\n")
end
app = 50.times.inject(endpoint) { |inner, _| Layer.new(inner) }
Bench.repeat(2_200) { |request| app.call(request) }
