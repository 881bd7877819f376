# frozen_string_literal: true

# What mwrap costs in CPU time, against bare Ruby or against another build. bin/bench runs this on Ruby 3.4, and
# docs/performance.md explains the method.
require "optparse"
require_relative "cpu/builds"
require_relative "cpu/round"
require_relative "cpu/tables"

module Bench
  # Reads the command line, runs the rounds, and prints the tables.
  class CPU
    # The MWRAP options of each way to run this project's library.
    OPTIONS = { "exact" => nil, "sampled" => "sample:512k", "stacks" => "stack:all",
                "native" => "stack:all,bt:32", "exact-blocks" => "objects:off",
                "sampled-blocks" => "sample:512k,objects:off", "every-object" => "objects:all" }.freeze
    MODES = ["again", *OPTIONS.keys, "heaptrack", "2.3.0"].freeze
    # Slots of 40, 80, 160, 320 and 640 bytes. ActiveRecord alone would fill them, so it gets more.
    HEAP_SLOTS = [60_000, 20_000, 20_000, 5_000, 5_000].freeze
    HEAP_FACTORS = { "requests" => 3 }.freeze

    def initialize(arguments)
      @options = { workloads: WORKLOADS, rounds: 5, core: last_core, yjit: yjit? }
      parser.parse!(arguments, into: @options)
      @options[:modes] ||= [*("again" unless @options[:against]), "exact", "sampled"]
      unknown = arguments + (@options[:workloads] - WORKLOADS) + (@options[:modes] - MODES)
      abort "Unknown: #{unknown.join(", ")}\n#{parser}" unless unknown.empty?
      abort "A median needs --rounds 3 or more" if @options[:rounds] < 3
    rescue OptionParser::ParseError => e
      abort "#{e.message}\n#{parser}"
    end

    def run
      FileUtils.mkdir_p(SCRATCH)
      contenders = [Contender.new(name: "bare"), *@options[:modes].flat_map { |mode| contenders_for(mode) }]
      results = @options[:workloads].to_h { |workload| [workload, measure(workload, contenders)] }
      tables = Tables.new(contenders.map(&:name), results)
      puts Bench.run(*ruby, "-v"), "CPU time as a ratio: the median of #{@options[:rounds]} rounds ± its error", ""
      tables.print_costs
      tables.print_changes(@options[:modes] & OPTIONS.keys, @options[:against]) if @options[:against]
      tables.print_cost_of_objects
      tables.print_memory
      tables.print_uneven_gc
    end

    private

    def parser
      OptionParser.new("Usage: bin/bench [options]") do |options|
        options.on("--against COMMIT", "Also run that commit's build, or the mwrap.so at that path")
        options.on("--workloads LIST", Array, "Of #{WORKLOADS.join(",")}")
        options.on("--modes LIST", Array, "Of #{MODES.join(",")}",
                   "Default: again,exact,sampled, or with --against exact,sampled",
                   "mwrap 2.3.0 does not load into Ruby 3.4: set BENCH_RUBY")
        options.on("--rounds N", Integer, "Default: 5. Four times as many halve the error")
        options.on("--core N", Integer, "The core to run on (default: the last)")
        options.on("--[no-]yjit", "Default: on, from Ruby 3.3")
      end
    end

    def last_core = Integer(File.read("/proc/self/status")[/^Cpus_allowed_list:.*?(\d+)$/, 1])
    def yjit? = RUBY_VERSION >= "3.3" && RubyVM.const_defined?(:YJIT)
    def ruby_flags = @options[:yjit] ? ["--yjit"] : []
    def ruby = [RbConfig.ruby, *ruby_flags]

    def contenders_for(mode)
      case mode
      when "again" then [Contender.new(name: "bare again")]
      when "heaptrack" then [Contender.new(name: mode, prefix: %w[heaptrack -o capture])]
      when "2.3.0" then [Contender.new(name: "mwrap #{mode}", library: Builds.released(mode))]
      else
        builds = { mode => Builds.checkout }
        builds["#{mode} at #{@options[:against]}"] = Builds.find(@options[:against]) if @options[:against]
        builds.map { |name, library| Contender.new(name:, library:, options: OPTIONS.fetch(mode)) }
      end
    end

    def measure(workload, contenders)
      warn "Running #{workload}"
      arguments = ruby_flags + Bench.workload(workload)
      Array.new(@options[:rounds]) { Round.new.run(contenders, core: @options[:core], env: heap(workload), arguments:) }
    end

    # Ruby's default heap is so nearly full that a few objects decide whether it grows. That changes how often
    # the GC runs, and the CPU time by up to 7%.
    def heap(workload)
      slots = HEAP_SLOTS.map { |count| (count * HEAP_FACTORS.fetch(workload, 1)).to_s }
      return { "RUBY_GC_HEAP_INIT_SLOTS" => slots.first } if RUBY_VERSION < "3.3"

      slots.each_with_index.to_h { |count, pool| ["RUBY_GC_HEAP_#{pool}_INIT_SLOTS", count] }
    end
  end
end

Bench::CPU.new(ARGV).run
