# frozen_string_literal: true

# How long a leak scan takes, and how long another thread stands still for it.
require "open3"
require_relative "support"

SCRIPT = <<~RUBY
  require "mwrap"
  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  KEPT = Array.new(Integer(ARGV[0])) { +"" << "x" * 48 }
  4.times { GC.start }
  figures = [false, true].map do |gc|
    Array.new(3) do
      longest = 0
      ticker = Thread.new { loop { before = now; sleep 0.0002; longest = [longest, now - before].max } }
      sleep 0.01
      started = now
      Mwrap.leaks(gc: gc).size
      [now - started, longest].tap { ticker.kill.join }
    end.transpose.map(&:min)
  end
  puts figures.flatten
RUBY

rows = [2_000_000, 20_000_000].map do |blocks|
  output, = Open3.capture2(Bench.preload, RbConfig.ruby, "-e", SCRIPT, blocks.to_s)
  seconds, pause, _, pause_with_gc = output.split.map { |figure| Float(figure) }
  [blocks, format("%.2f", seconds), format("%.0f", pause * 1000), format("%.0f", pause_with_gc * 1000)]
end
Bench.table(["Live blocks", "scan, s", "pause, ms", "pause with the full GC before it, ms"], rows)
