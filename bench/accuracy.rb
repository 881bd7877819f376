# frozen_string_literal: true

# How near sampled objects come to the truth, which is the largest row with every object recorded.
# RUNS=20 ruby bench/accuracy.rb [PROGRAM...]
require "json"
require "tmpdir"
require_relative "support"

RUNS = Integer(ENV.fetch("RUNS", 20))
MODES = { "default" => nil, "`--sample 512k`" => "sample:512k" }.freeze

def largest_row(program, options)
  Dir.mktmpdir do |out|
    Bench.run(Bench.preload([*options, "out:#{out}"]), RbConfig.ruby, program)
    JSON.parse(Bench.run(RbConfig.ruby, "#{Bench::ROOT}/bin/mwrap", "report", out, "--format=json")).fetch("rows").first
  end
end

rows = (ARGV.empty? ? Dir.glob("#{__dir__}/leaks/*.rb") : ARGV).flat_map do |program|
  place, truth = largest_row(program, "objects:all").values_at("location", "memory_bytes")
  MODES.map do |mode, options|
    firsts = Array.new(RUNS) { largest_row(program, options) }.select { |row| row["location"] == place }
    ratios = firsts.map { |row| row["memory_bytes"].fdiv(truth) }
    [File.basename(program, ".rb"), mode, truth / 1_000_000, "#{firsts.size} of #{RUNS}",
     *[ratios.min, ratios.sum / ratios.size, ratios.max].map { |ratio| format("%.2f", ratio) }]
  end
end
Bench.table(["Leak", "Mode", "True MB", "Ranked first", "Least", "Mean", "Most"], rows)
