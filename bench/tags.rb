# frozen_string_literal: true

# What the Rack middleware adds to a request, and whether mwrap's own memory stays flat over a million of them.
# Give the folders of other compiled checkouts to measure those too.
require_relative "support"

PROGRAM = <<~RUBY
  require "mwrap/rack"
  app = ->(_) { [200, {}, [Array.new(10) { "b" * 1000 }.join]] }
  tagged = Mwrap::Rack::Tag.new(app)
  envs = Array.new(50) { |n| { "REQUEST_METHOD" => "GET", "PATH_INFO" => "/page\#{n}/\#{n}" } }
  def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :float_microsecond)
  def own = Mwrap.memory.parts.fetch(:mwrap)
  time = ->(one) { cpu.then { |began| 2000.times { |n| one.call(envs[n % 50]) } && (cpu - began) / 2000 } }
  added = ->(rounds) { Array.new(rounds) { time.call(tagged) - time.call(app) } }
  added.call(50)
  before = own
  puts added.call(500).sort[250], before, own
RUBY

rows = [Bench::ROOT, *ARGV].product([nil, "sample:512k"]).map do |root, options|
  preload = Bench.preload(options, library: "#{root}/lib/mwrap/mwrap.so")
  added, *own = Bench.run(preload, RbConfig.ruby, "-I#{root}/lib", "-e", PROGRAM).split.map(&:to_f)
  [File.basename(root), options || "exact", format("%.2f", added), *own.map { |bytes| format("%.2f", bytes / 1e6) }]
end
Bench.table(["Checkout", "Mode", "µs added", "mwrap's MB after 100,000", "after a million more"], rows)
