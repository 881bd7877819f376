# frozen_string_literal: true

# How the cost of a block changes with threads and with the size of the heap. No Ruby is involved.
require "open3"
require_relative "support"

program = File.join(Bench::SCRATCH, "scaling")
FileUtils.mkdir_p(Bench::SCRATCH)
system("gcc", "-O2", "-fno-builtin", "-pthread", File.join(__dir__, "scaling.c"), "-o", program, exception: true)

# Returns [nanoseconds, peak bytes] for each case, bare and under mwrap.
measure = lambda do |cases, allocator|
  runs = cases.product([[], [Bench::LIBRARY]])
  rounds = Array.new(Integer(ENV.fetch("RUNS", 9))) do
    runs.map do |arguments, preload|
      output, = Open3.capture2({ "LD_PRELOAD" => [*preload, *allocator].join(":") }, program, *arguments.map(&:to_s))
      output.split.map { |figure| Float(figure) }
    end
  end
  rounds.transpose.map(&:min).each_slice(2).to_a
end

rows = { "glibc" => nil, "jemalloc" => "libjemalloc.so.2" }.map do |name, allocator|
  one, two = measure.call([[1, 1000, 10_000], [2, 1000, 10_000]], allocator).map { |pair| pair.map(&:first) }
  [name, *one.zip(two).map { |alone, both| format("%.1f → %.1f ns (%.2f×)", alone, both, both / alone) }]
end
Bench.table(["One thread → two", "bare", "mwrap"], rows)

sizes = [2_000_000, 20_000_000]
rows = sizes.zip(measure.call(sizes.map { |size| [1, size, 1] }, nil)).map do |size, (bare, watched)|
  [size, *[bare[0], watched[0] - bare[0], (watched[1] - bare[1]) / size].map { |figure| format("%.1f", figure) }]
end
Bench.table(["Live blocks", "bare, ns", "added by mwrap, ns", "added RSS, bytes a block"], rows)
