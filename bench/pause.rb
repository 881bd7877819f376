# frozen_string_literal: true

# How long a snapshot takes, and how long it holds up the program's other threads.
require_relative "support"

exec(Bench.preload("stack:all"), RbConfig.ruby, "-W0", __FILE__) unless ENV["MWRAP"]&.end_with?("stack:all")
require "mwrap"

# Ten methods that call each other give a stack of its own to every number.
class Stacks
  10.times { |digit| class_eval("def via#{digit}(rest) = descend(rest) # def via0(rest) ...", __FILE__, __LINE__) }
  STEPS = Array.new(10) { |digit| :"via#{digit}" }.freeze

  def descend(digits) = digits.empty? ? "x" * 700 : send(STEPS[digits.first], digits.drop(1))
end

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)

# The longest gap that an allocating thread sees while another takes a snapshot, and that one's time.
def pause_and_duration
  snapshotter = Thread.new { now.then { |start| Mwrap.snapshot && (now - start) } }
  gaps = []
  while snapshotter.alive?
    before = now
    ("y" * 700).clear
    Thread.pass
    gaps << (now - before) if now - before > 0.01
  end
  [gaps.max || 0, snapshotter.value]
end

kept = []
rows = [10_000, 100_000, 500_000].map do |count|
  kept << Stacks.new.descend(kept.size.digits) while kept.size < count
  GC.start
  [count, *Array.new(9) { pause_and_duration }.transpose.map { |times| format("%.1f", times.sort[4]) }]
end
Bench.table(["Stacks", "other threads' longest pause, ms", "Mwrap.snapshot, ms"], rows)
