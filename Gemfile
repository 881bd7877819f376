# frozen_string_literal: true

source Gem.sources.first.uri.to_s

gem "minitest", "~> 5.25"
gem "rake", "~> 13.0"
gem "rake-compiler", "~> 1.2"
gem "rspec-expectations", "~> 3.12"

group :lint, optional: true do
  gem "rubocop", "~> 1.81.0", require: false
  gem "steep", "~> 1.10.0", require: false
end
