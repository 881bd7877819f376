# frozen_string_literal: true

# How much each workload allocates, and how large the ledger is at its end.
require_relative "support"

SCRIPT = <<~RUBY
  load ARGV[0]
  require "mwrap"
  puts Mwrap.each.sum { |row| row[2] }, Mwrap.stats.values_at(:live_blocks, :bookkeeping_bytes)
RUBY

rows = Bench::WORKLOADS.map do |name|
  *flags, path = Bench.workload(name)
  allocations, live_blocks, bytes = Bench.run(Bench.preload, RbConfig.ruby, *flags, "-e", SCRIPT, path).split.last(3)
  [name, allocations, live_blocks, format("%.1f", Integer(bytes) / 1e6)]
end
Bench.table(["Workload", "allocations", "live blocks at the end", "ledger, MB"], rows)
