# frozen_string_literal: true

require "socket"
require "tmpdir"
require_relative "../repeat"
require_relative "../support"

module Bench
  # One way to run a workload: a library to preload, its MWRAP options, and words to put before `ruby`.
  Contender = Struct.new(:name, :library, :options, :prefix, keyword_init: true)
  Measurement = Struct.new(:seconds, :gc_runs, :peak_bytes)

  # One workload under one contender, as a process that the caller advances step by step.
  class Worker
    attr_reader :contender

    def initialize(contender, core:, env:, arguments:)
      @contender = contender
      @folder = Dir.mktmpdir("round", SCRATCH)
      @barrier, theirs = UNIXSocket.pair
      @pid = spawn(environment.merge(env), "taskset", "-c", core.to_s, *contender.prefix, RbConfig.ruby, *arguments,
                   3 => theirs, in: File::NULL, %i[out err] => "#{@folder}/log",
                   chdir: @folder, pgroup: true, unsetenv_others: true)
      theirs.close
    end

    def resume = @barrier.write(".")

    def await = @gc_runs = (@barrier.read(4) || failed).unpack1("L")

    def start_measuring = @start = [cpu_seconds, @gc_runs]

    def measurement
      peak = processes.map { |pid| File.read("/proc/#{pid}/status")[/^VmHWM:\s*(\d+)/, 1].to_i * 1024 }.max
      Measurement.new(cpu_seconds - @start[0], @gc_runs - @start[1], peak)
    end

    def finish
      status = Process.wait2(@pid).last
      @pid = nil
      failed unless status.success?
    end

    def clean_up
      Process.kill(:KILL, -@pid) && Process.wait(@pid) if @pid
      @barrier.close
      FileUtils.rm_rf(@folder)
    end

    private

    # Accidents of layout are worth a percent or so. They are drawn anew for each process, as ASLR's are, so that
    # they show as noise and favour no contender: the stack's offset, the count of objects, and the library's pages.
    def environment
      layout = { "BENCH_PADDING" => "x" * rand(4096), "BENCH_BALLAST" => rand(200).to_s }
      ENV.slice("PATH", "HOME", "SCALE").merge(layout, preload, "LC_ALL" => "C.UTF-8", "BENCH_BARRIER_FD" => "3")
    end

    def preload
      return {} unless contender.library

      FileUtils.cp(contender.library, "#{@folder}/mwrap.so")
      Bench.preload(contender.options, library: "#{@folder}/mwrap.so")
    end

    # The whole process group, because heaptrack does much of its work in other processes.
    def processes
      Dir.children("/proc").grep(/\A\d+\z/).map(&:to_i).select do |pid|
        Process.getpgid(pid) == @pid
      rescue Errno::ESRCH
        false
      end
    end

    # The clock's id is what clock_getcpuclockid(3) gives on Linux. It counts every thread, in user and kernel mode.
    def cpu_seconds = processes.sum { |pid| Process.clock_gettime((~pid << 3) | 2) }

    def failed = abort("The workload failed under #{contender.name}:\n#{File.read("#{@folder}/log")}")
  end

  # Runs all contenders at the same time on one core, so that they meet the same noise. None begins a step until
  # all have ended the last, so the slowest is never alone for more than a part of one step.
  class Round
    WARM_UP_STEPS = 4

    def initialize
      @workers = []
    end

    # Returns a Measurement for each contender's name. Booting, warming up and exiting are not counted.
    def run(contenders, **how)
      contenders.shuffle.each { |contender| @workers << Worker.new(contender, **how) }
      @workers.each(&:await)
      advance(WARM_UP_STEPS)
      measure.tap { @workers.each(&:resume).each(&:finish) }
    ensure
      @workers.each(&:clean_up)
    end

    private

    def measure
      @workers.each(&:start_measuring)
      advance(STEPS - WARM_UP_STEPS)
      @workers.to_h { |worker| [worker.contender.name, worker.measurement] }
    end

    def advance(steps) = steps.times { @workers.shuffle.each(&:resume).each(&:await) }
  end
end
