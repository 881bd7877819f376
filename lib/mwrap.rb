# frozen_string_literal: true

require_relative "mwrap/version"
require_relative "mwrap/support/platform"

# Charges a process's memory to the Ruby lines that caused it. Most methods are defined in C;
# docs/api.md describes them all.
module Mwrap
  if Platform::PROBLEM
    require_relative "mwrap/support/stand_in"
  else
    # A prebuilt gem has a folder for each minor version of Ruby.
    prebuilt = File.expand_path("mwrap/#{RUBY_VERSION[/\d+\.\d+/]}/mwrap.so", File.dirname(__FILE__))
    require File.exist?(prebuilt) ? prebuilt : "mwrap/mwrap.so"
  end
  raise LoadError, "mwrap.so does not fit this Ruby; the line above says why" unless const_defined?(:Native, false)

  if Native::VERSION != VERSION
    raise LoadError, "mwrap #{Native::VERSION} is preloaded, but mwrap #{VERSION} was required. " \
                     "Start the program with the mwrap command of version #{VERSION}."
  end

  private_constant :Native

  { Snapshot: "snapshot/snapshot", Remote: "processes/remote", Check: "analysis/check/check",
    Leaks: "analysis/leaks/leaks", Memory: "analysis/memory/memory",
    Measurement: "analysis/spikes/measurement", Usage: "processes/usage" }.each do |name, file|
    autoload name, File.expand_path("mwrap/#{file}", File.dirname(__FILE__))
  end

  class Error < StandardError; end

  # Raised by calls whose answer would be misleading when nothing is being tracked.
  class NotTrackingError < Error
    def initialize(message = Native.status[:problem])
      super(message || "tracking is off: start the program with `mwrap ruby ...`, or call Mwrap.start")
    end
  end

  # A leak scan could not be made, or its answer would be wrong.
  class ScanError < Error; end

  # Ruby forbids `require` in a trap, so there the block runs on a thread.
  module Loading
    # The trap may have interrupted the loading of the same file, and the thread would then wait for ever.
    TRAP_SECONDS = 10

    def self.call(&block)
      Mwrap.quiet { block.call }
    rescue ThreadError
      loader = Thread.new { Mwrap.quiet { block.call } }
      # The fiber keeps a scheduler from running other tasks where the trap interrupted this one.
      Fiber.new(blocking: true) { loader.join(TRAP_SECONDS) }.resume ? loader.value : raise
    end
  end
  private_constant :Loading

  # It is not autoloaded, so that a trap can name it.
  require_relative "mwrap/analysis/heap/heap"

  # Turns tracking on in a process that has no preload, and returns whether it was off.
  # With a block, returns its value, and leaves tracking as it was.
  def self.start(**options, &block)
    Loading.call { require_relative "mwrap/processes/late_start" }
    block ? LateStart.during(options, &block) : LateStart.start(options)
  end

  # Stops the tracking that `start` began, and returns whether it did. `each` and `dump` keep the last figures.
  def self.stop = Native.stop

  # Live totals for the whole process, and the ledger's own memory.
  def self.stats
    Native.stats or raise NotTrackingError
  end

  # Everything that is live now, by stack and age. It never changes afterwards.
  def self.snapshot = printable { Snapshot }.take

  # Finds the blocks that no pointer reaches. It collects first, because garbage still points to its blocks.
  def self.leaks(by: nil, peek: false, gc: true, force: false)
    raise NotTrackingError unless tracking?

    GC.start if gc
    # Code is loaded after the scan: new objects in freed slots would keep stale pointers alive.
    findings = quiet { Native.scan(peek, false, force) } || raise(NotTrackingError)
    quiet { printable { Leaks }.new([findings], by: by) }
  end

  # Breaks the process's RSS down by use.
  def self.memory(gc: true) = printable { Memory }.now(gc: gc)

  # Runs the block over and over, and says what keeps growing. docs/check.md has the options.
  def self.check(**options, &block)
    raise ArgumentError, "Mwrap.check needs a block to run" unless block
    raise NotTrackingError if Platform::PROBLEM

    quiet { printable { Check }.new(**options) }.run(&block)
  end

  # Runs the block once, and says how much memory it needed at once, and at which lines.
  def self.measure(&) = measure_against(nil, &)

  # For the assertions. Knowing the limit, it can collect garbage before that would decide the verdict.
  def self.measure_against(limit, &block)
    raise ArgumentError, "a block is needed to measure" unless block

    printable { Measurement }.take(limit, &block)
  end

  # What the innermost tagged block of this fiber has needed so far, or nil.
  def self.usage
    figures = Native.usage or return
    peak, allocated, microseconds = figures
    Loading.call { Usage }.new(peak, allocated, microseconds / 1e6)
  end

  # Loads the class that the block names, and the views, so that its results need nothing more in a trap.
  def self.printable
    Loading.call { yield.tap { require_relative "mwrap/views/text/results" } }
  end
  private_class_method :printable

  # Gives the public results a #to_s, from text views that are loaded on first use.
  module Printable
    def to_s(**options)
      Mwrap.quiet do
        Loading.call { require_relative "mwrap/views/text/results" }
        Text.view_of(self, **options).to_s
      end
    end
  end

  # Gives Snapshot the methods that need an analysis, which is loaded on first use.
  module Analyzable
    # @type instance: Snapshot

    def self.included(snapshot)
      snapshot.autoload(:Difference, File.expand_path("mwrap/analysis/report/report", File.dirname(__FILE__)))
    end

    def rows(by: :line, sort: :memory, min_age: 0) = Mwrap.quiet { report(by: by, sort: sort, min_age: min_age).rows }
    def memory = Mwrap.quiet { @parsed[:memory] ||= Memory.new(self) }

    def -(other)
      raise TypeError, "only a snapshot can be subtracted from a snapshot" unless other.is_a?(Snapshot)

      Mwrap.quiet { Snapshot::Difference.new(other, self) }
    end

    def report(**options)
      require_relative "mwrap/analysis/report/report"
      Report.of(self, **options)
    end
  end

  # A live view of one location.
  class SourceLocation
    def inspect
      "#<#{self.class} #{name.inspect} live_bytes=#{live_bytes} live_blocks=#{live_blocks}>"
    end
  end
end
