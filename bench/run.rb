# frozen_string_literal: true

# The benchmark behind docs/performance.md.
#   RUNS=9  WORKLOADS=json,compile  CONTENDERS=bare,mwrap  SCALE=1  RUBY_FLAGS=--yjit
#   INSTRUCTIONS=1 counts instructions under callgrind instead of timing.
require "bundler"
require "open3"
require_relative "contenders"
require_relative "table"

module Bench
  Sample = Struct.new(:cost, :peak_bytes)

  # Runs one workload under one contender.
  class Runner
    # Ruby's first heap is so near to full that a few objects decide whether it grows, and with it the GC's pace.
    ENVIRONMENT = { "BUNDLE_GEMFILE" => File.join(__dir__, "Gemfile"), "RUBY_GC_HEAP_INIT_SLOTS" => "60000" }.freeze
    REPORT = File.join(SCRATCH, "report")

    def prepare
      FileUtils.mkdir_p(SCRATCH)
      system(ENVIRONMENT, "bundle check > /dev/null || bundle install", exception: true)
    end

    # CPU seconds of the whole process tree, and the peak RSS of its largest process.
    def time(workload, contender)
      before = Process.times
      run(workload, contender, ["time", "--format=%M", "--output=#{REPORT}"])
      after = Process.times
      Sample.new(after.cutime + after.cstime - before.cutime - before.cstime, Integer(File.read(REPORT)) * 1024)
    end

    def count(workload, contender)
      run(workload, contender, ["valgrind", "--tool=callgrind", "--callgrind-out-file=#{REPORT}"])
      Sample.new(Integer(File.read(REPORT)[/^summary: (\d+)/, 1]) / 1e9, 0)
    end

    # Allocations in all, live blocks at the end, and the ledger's own bytes at the end.
    def census(workload)
      script = "load ARGV[0]; require 'mwrap'; " \
               "puts Mwrap.each.sum { |row| row[2] }, Mwrap.stats.values_at(:live_blocks, :bookkeeping_bytes)"
      run(workload, Contenders.mwrap, [], ["-e", script]).split.last(3).map { |figure| Integer(figure) }
    end

    private

    def run(workload, contender, meter, flags = [])
      flags += ["-rbundler/setup"] if workload == "requests"
      ruby = [RbConfig.ruby, *ENV.fetch("RUBY_FLAGS", "").split, *flags, File.join(__dir__, "workloads/#{workload}.rb")]
      output, status = Open3.capture2e(ENVIRONMENT.merge(contender.env), *meter, *contender.prefix, *ruby)
      status.success? ? output : abort("#{workload} failed under #{contender.name}:\n#{output}")
    end
  end

  # Interleaves the runs, keeps the cheapest of each, and prints Markdown tables.
  class Comparison
    def initialize
      @runner = Runner.new.tap(&:prepare)
      @counting = ENV.key?("INSTRUCTIONS")
      @workloads = chosen("WORKLOADS") || Dir.glob("*.rb", base: "#{__dir__}/workloads").map { |name| name[0..-4] }
      names = chosen("CONTENDERS") || (%w[bare mwrap] if @counting)
      @contenders = Contenders.all.select { |contender| !names || ["bare", *names].include?(contender.name) }
    end

    def print
      puts RUBY_DESCRIPTION, ""
      results = @workloads.to_h { |workload| [workload, measure(workload)] }
      print_costs(results)
      print_memory(results) unless @counting
    end

    private

    def chosen(variable) = ENV.fetch(variable, nil)&.split(",")

    def measure(workload)
      rounds = Array.new(@counting ? 1 : Integer(ENV.fetch("RUNS", 9))) do |round|
        @contenders.rotate(round).to_h do |contender|
          [contender.name, @counting ? @runner.count(workload, contender) : @runner.time(workload, contender)]
        end
      end
      @contenders.to_h { |contender| [contender.name, rounds.map { |round| round[contender.name] }.min_by(&:cost)] }
    end

    def print_costs(results)
      others = @contenders.map(&:name) - ["bare"]
      ratios = results.transform_values { |best| others.map { |name| best[name].cost / best["bare"].cost } }
      rows = ratios.map { |workload, row| [workload, format("%.2f", results[workload]["bare"].cost), *times(row)] }
      Bench.table(["Workload", @counting ? "bare, 10⁹ instructions" : "bare, s", *others],
                  rows << ["geometric mean", "", *times(geometric_means(ratios.values))])
    end

    def geometric_means(rows) = rows.transpose.map { |column| column.inject(:*)**(1.0 / column.size) }
    def times(ratios) = ratios.map { |ratio| format("%.2f×", ratio) }
    def megabytes(bytes) = format("%.1f", bytes / 1e6)

    def print_memory(results)
      rows = results.select { |_, best| best.key?("mwrap") }.map do |workload, best|
        allocations, live_blocks, bookkeeping = @runner.census(workload)
        [workload, allocations, live_blocks, megabytes(bookkeeping),
         megabytes(best["mwrap"].peak_bytes - best["bare"].peak_bytes)]
      end
      Bench.table(["Workload", "allocations", "live blocks at the end", "ledger, MB", "peak RSS over bare, MB"], rows)
    end
  end
end

Bundler.with_unbundled_env { Bench::Comparison.new.print }
