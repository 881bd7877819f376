# frozen_string_literal: true

# How long `mwrap report` takes, from start to exit, on large snapshots and on a folder of many workers.
# The output is discarded. For 100,000 stacks, it is up to 1.4 GB.
#
#   ruby bench/report.rb [STACKS | folder]...
require "tmpdir"
require_relative "support"
require_relative "../test/support/snapshot_builder"

# The shape of a Rails process: deep stacks that share all but their last few frames.
module ReportBench
  MWRAP = File.expand_path("../bin/mwrap", __dir__)
  FORMATS = %w[text json csv folded pprof html].freeze
  GROUPINGS = %w[line app stack].freeze
  MAX_DEPTH = 150

  def self.snapshot(stacks)
    random = Random.new(1)
    builder = SnapshotBuilder.new
    frames = Array.new(stacks / 5) { |index| frame(builder, index) }
    ends = [[0, 0]]
    stacks.times do
      node, depth = ends[-1 - random.rand([50, ends.size].min)]
      node, depth = ends.sample(random: random) while depth > MAX_DEPTH - 8
      ends << add_stack(builder, node, depth, Array.new(random.rand(1..8)) { frames.sample(random: random) })
    end
    builder
  end

  def self.frame(builder, index)
    folder = (index % 10).zero? ? "app/models" : "/srv/gems/gem#{index % 90}-1.0/lib"
    builder.line("#{folder}/file#{index / 20}.rb", (index % 20) + 1, "Class#{index / 20}#method")
  end

  def self.add_stack(builder, node, depth, frames)
    node = frames.inject(node) { |outer, frame| builder.node(outer, frame) }
    builder.site(frames.last, { 0 => [node % 977, 1], 9 => [node % 99_991, 3] }, ruby: node)
    [node, depth + frames.size]
  end

  def self.seconds(*arguments)
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    system(RbConfig.ruby, MWRAP, "report", *arguments, out: File::NULL, exception: true)
    format("%.2f s", Process.clock_gettime(Process::CLOCK_MONOTONIC) - start)
  end

  def self.rows(stacks)
    Dir.mktmpdir do |folder|
      builder = snapshot(stacks)
      size = File.binwrite("#{folder}/large.mwrap", builder.bytes)
      GROUPINGS.map do |by|
        [stacks, builder.tables["NODE"].size / 2, format("%.1f MB", size / 1e6), by,
         *FORMATS.map { |name| seconds("#{folder}/large.mwrap", "--by", by, "--format", name) }]
      end
    end
  end
end

# A sampled snapshot of the request workload, relabelled as workers that each lived an hour, two at a time.
module FolderBench
  WORKERS = 300
  SNAPSHOTS = 12
  HOUR = 3_600_000
  COMMANDS = [%w[report], %w[report --format html], %w[memory]].freeze
  PEAK = 'at_exit { warn File.read("/proc/self/status")[/VmHWM.*/] }; load ARGV.shift'

  def self.sample(folder)
    Bench.run(Bench.preload("sample:512k,out:#{folder}"), RbConfig.ruby, *Bench.workload("requests"))
    File.binread(Dir.glob("#{folder}/*.mwrap").first)
  end

  def self.write_worker(folder, bytes, worker)
    started = (500_000 + (worker / 2)) * HOUR
    1.upto(SNAPSHOTS) do |serial|
      labels = { pid: 10_000 + worker, started: started, time: started + (serial * HOUR / SNAPSHOTS),
                 occasion: serial == SNAPSHOTS ? "exit" : "periodic" }
      File.binwrite("#{folder}/#{worker}-#{serial}.mwrap", SnapshotBuilder.relabel(bytes, **labels))
    end
  end

  def self.cost(folder, command)
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    output = Bench.run(RbConfig.ruby, "-e", PEAK, ReportBench::MWRAP, *command, folder, "-o", File::NULL)
    format("%.1f s, %d MB", Process.clock_gettime(Process::CLOCK_MONOTONIC) - start,
           output[/VmHWM:\s*(\d+)/, 1].to_i * 1024 / 1e6)
  end

  def self.print_table
    Dir.mktmpdir do |folder|
      bytes = sample("#{folder}/sample")
      WORKERS.times { |worker| write_worker(folder, bytes, worker) }
      Bench.table(["Workers", "Snapshots", "Each", *COMMANDS.map { |command| "`#{command.join(" ")}`" }],
                  [[WORKERS, WORKERS * SNAPSHOTS, "#{bytes.size / 1000} kB", *COMMANDS.map { cost(folder, _1) }]])
    end
  end
end

FolderBench.print_table if ARGV.empty? || ARGV.include?("folder")
sizes = ARGV.empty? ? [100_000, 1_000_000] : (ARGV - ["folder"]).map { |word| Integer(word) }
exit if sizes.empty?

Bench.table(["Stacks", "Nodes", "File", "`--by`", *ReportBench::FORMATS],
            sizes.flat_map { |stacks| ReportBench.rows(stacks) })
