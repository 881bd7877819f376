# frozen_string_literal: true

# How much of the RSS `mwrap memory` explains at the end of each workload, on each allocator.
#   WORKLOADS=json,compile  ALLOCATORS=glibc,jemalloc  SCALE=1  RUBY_FLAGS=--yjit  MWRAP=sample:512k
require "json"
require "tmpdir"
require_relative "support"

module Bench
  # Runs each workload under the launcher, and reads its snapshot at exit.
  class Breakdown
    ALLOCATORS = { "glibc" => nil, "jemalloc" => "libjemalloc.so.2", "tcmalloc" => "libtcmalloc_minimal.so.4",
                   "mimalloc" => "libmimalloc.so" }.freeze
    MWRAP = [RbConfig.ruby, File.join(ROOT, "bin/mwrap")].freeze

    def print
      workloads = chosen("WORKLOADS") || WORKLOADS
      allocators = chosen("ALLOCATORS") || ALLOCATORS.keys
      puts RUBY_DESCRIPTION, ""
      Bench.table(["Workload", *allocators],
                  workloads.map { |workload| [workload, *allocators.map { |allocator| cell(workload, allocator) }] })
    end

    private

    def chosen(variable) = ENV.fetch(variable, nil)&.split(",")

    def cell(workload, allocator)
      memory = measure(workload, allocator)
      format("%.2f%% of %.0f MB%s", 100 * memory["explained_share"], memory["rss"] / 1e6,
             memory["verdicts"].map { |verdict| ", #{verdict}" }.join)
    end

    def measure(workload, allocator)
      ruby = [RbConfig.ruby, *ENV.fetch("RUBY_FLAGS", "").split, *Bench.workload(workload)]
      Dir.mktmpdir do |out|
        system({ "LD_PRELOAD" => ALLOCATORS.fetch(allocator) }, *MWRAP, "--out", out, *ruby,
               out: File::NULL, exception: true)
        JSON.parse(IO.popen([*MWRAP, "memory", "--format", "json", out], &:read))
      end
    end
  end
end

Bundler.with_unbundled_env { Bench::Breakdown.new.print }
