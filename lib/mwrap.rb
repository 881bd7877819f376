# frozen_string_literal: true

require_relative "mwrap/version"
require "mwrap/mwrap.so"

# Charges each malloc'ed block to the Ruby line that caused it. Most methods are defined in C;
# docs/api.md describes them all.
module Mwrap
  raise LoadError, "mwrap.so does not fit this Ruby; the line above says why" unless const_defined?(:Native, false)

  if Native::VERSION != VERSION
    raise LoadError, "mwrap #{Native::VERSION} is preloaded, but mwrap #{VERSION} was required. " \
                     "Start the program with the mwrap command of version #{VERSION}."
  end

  private_constant :Native

  %i[Check Heap Leaks Memory Remote Snapshot].each do |name|
    autoload name, File.expand_path("mwrap/#{name.downcase}", File.dirname(__FILE__))
  end

  class Error < StandardError; end

  # Raised by calls whose answer would mislead when nothing is being tracked.
  class NotTrackingError < Error
    def initialize(message = Native.status[:problem])
      super(message || "tracking is off: start the program with `mwrap ruby ...`, or call Mwrap.start")
    end
  end

  # A leak scan could not be made, or its answer would be wrong.
  class ScanError < Error; end

  # Turns tracking on in a process that has no preload, and returns whether it was off.
  # With a block, returns its value, and leaves tracking as it was.
  def self.start(**options)
    require_relative "mwrap/late_start"
    started = LateStart.call(options)
    return started unless block_given?

    begin
      yield
    ensure
      stop if started
    end
  end

  # Ends what `start` began, and returns whether it did. `each` and `dump` keep the last figures.
  def self.stop = Native.stop

  # Live totals for the whole process, and what the ledger itself takes.
  def self.stats
    Native.stats or raise NotTrackingError
  end

  # Everything that is live now, by stack and age. It never changes afterwards.
  def self.snapshot
    quiet { Snapshot.new(Native.snapshot || raise(NotTrackingError)) }
  end

  # The blocks that no pointer reaches. Garbage still points to its blocks, hence the collection.
  def self.leaks(by: nil, peek: false, gc: true)
    raise NotTrackingError unless tracking?

    GC.start if gc
    quiet { Native.scan(peek).then { |findings| Leaks.new([findings || raise(NotTrackingError)], by: by) } }
  end

  # Where the RSS is.
  def self.memory(gc: true) = quiet { Memory }.now(gc: gc)

  # Runs the block over and over, and says what keeps growing. docs/check.md has the options.
  def self.check(**options, &block)
    raise ArgumentError, "Mwrap.check needs a block to run" unless block

    quiet { Check.new(**options) }.run(&block)
  end

  # A live view of one location.
  class SourceLocation
    def inspect
      "#<#{self.class} #{name.inspect} live_bytes=#{live_bytes} live_blocks=#{live_blocks}>"
    end
  end
end
