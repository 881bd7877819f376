# frozen_string_literal: true

# Loaded by each workload.
module Bench
  STEPS = 44

  # Yields 0, 1, 2 and so on, count × SCALE times. Under cpu.rb it stops before and after each of STEPS equal
  # parts of the loop, until the processes that it is compared with have come as far.
  def self.repeat(count, &block)
    count = (count * Float(ENV.fetch("SCALE", 1))).to_i
    ENV.key?("BENCH_BARRIER_FD") ? in_steps(count, block) : count.times(&block)
  end

  def self.in_steps(count, block)
    barrier = IO.for_fd(Integer(ENV.fetch("BENCH_BARRIER_FD")), "r+")
    @ballast = Array.new(Integer(ENV.fetch("BENCH_BALLAST"))) { Object.new }
    GC.start
    wait_at(barrier)
    0.upto(STEPS).map { |step| count * step / STEPS }.each_cons(2) do |first, limit|
      (first...limit).each(&block)
      wait_at(barrier)
    end
  end

  def self.wait_at(barrier)
    barrier.syswrite([GC.count].pack("L"))
    barrier.sysread(1)
  end
end
