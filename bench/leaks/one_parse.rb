# frozen_string_literal: true

# One call into C makes it all, after the heap has been steady.
require "json"
text = "[#{(['{"id":1,"tags":["a","b"]}'] * 250_000).join(",")}]"
5_000_000.times { Object.new }
KEPT = JSON.parse(text)
