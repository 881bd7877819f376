# frozen_string_literal: true

require "monitor"
require_relative "../../processes/late_start"
require_relative "../../snapshot/snapshot"
require_relative "../../support/quantity"
require_relative "../../support/units"
require_relative "lines"

module Mwrap
  # What one call of a block needed. Mwrap.measure makes it.
  class Measurement
    include Printable

    LOCK = Monitor.new
    # Less than this, in other threads, is the usual background.
    LEAST_ELSEWHERE = 4 << 20
    GARBAGE = "Some of the peak may be garbage, so the least limit that the block passes may be below it."

    attr_reader :value, :limit

    # `limit` is that of an assertion, as bytes or as text, or nil.
    def self.take(limit = nil, &block)
      bytes = limit && bytes_of(limit)
      raise Error, "nothing is tracked inside Mwrap.quiet, so it cannot be measured" if Native.quiet?

      LOCK.synchronize { LateStart.during({}) { new(bytes, block) } }
    end

    def self.bytes_of(limit)
      bytes = limit.is_a?(Numeric) ? limit.floor.to_i : Quantity.bytes(limit.to_s)
      return bytes if bytes&.between?(1, 1 << 60)

      raise ArgumentError, "the limit must be a size above 0, such as \"50MB\", not #{limit.inspect}"
    end
    private_class_method :new, :bytes_of

    def initialize(limit, block)
      @limit = limit
      # A GC leaves the addresses of freed slots on the stack, and the block's objects take those slots.
      Native.then_wipe_stack { GC.start }
      @before = Mwrap.total_bytes_allocated
      Native.measure(limit || 0) do |number|
        @value = Native.then_wipe_stack { block.call }
        Mwrap.quiet { finish(number) }
      end
    end

    def peak_bytes = @run.peak_bytes
    def allocated_bytes = @run.allocated_bytes.to_i
    def retained_bytes = @run.live_bytes
    def estimated? = @snapshot.sampled?
    def snapshots = [@snapshot]
    def inspect = "#<#{self.class} peak_bytes=#{peak_bytes} allocated_bytes=#{allocated_bytes}>"

    # Whether the peak is under the limit, and all of the block's own memory could be seen.
    def under_limit? = peak_bytes < limit.to_i && problem.empty?

    def rows
      @rows ||= Mwrap.quiet do
        lines = Spikes::Lines.new(@snapshot.runs.contents, Symbolizer.new).of(@run)
        lines.each { |line| line.frames = line.frames.take_while { |frame| frame.file != __FILE__ } }.freeze
      end
    end

    def notes
      [("Ruby's objects are left out, because #{problem}." unless problem.empty?),
       ("Figures for malloc are estimates, from sampling." if estimated?), (GARBAGE if churned?),
       ("Other threads and fibers took #{Units.bytes(@elsewhere)} from malloc meanwhile, which is not counted." if
         @elsewhere > LEAST_ELSEWHERE)].compact
    end

    def to_h
      { peak_bytes: peak_bytes, allocated_bytes: allocated_bytes, retained_bytes: retained_bytes, notes: notes,
        estimated: estimated?, rows: rows.map { |row| row.to_h.except(:frames).merge(stack: row.stack) } }
    end

    private

    def problem = @snapshot.facts.text("objects_problem")

    # Under a limit, GCs come often enough to keep garbage out of the peak.
    def churned? = peak_bytes >= limit.to_i && allocated_bytes > 2 * peak_bytes

    # The second GC frees what the first one's finalizers let go. A new fiber's stack has no stale references.
    def finish(number)
      allocated = Mwrap.total_bytes_allocated - @before
      Fiber.new { Mwrap.quiet { 2.times { GC.start } } }.resume
      @snapshot = Snapshot.take
      @run = @snapshot.runs.all.find { |run| run.measure == number } ||
             raise(Error, "the block could not be measured: it forked, or too many tags were open")
      @elsewhere = allocated - allocated_bytes
    end
  end
end
