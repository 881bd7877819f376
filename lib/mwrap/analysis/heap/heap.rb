# frozen_string_literal: true

module Mwrap
  # Finds what keeps a Ruby object alive, and dumps all objects. Neither needs tracking.
  module Heap
    # A dump could not be taken, or is incomplete.
    class DumpError < Error; end

    # The chain of references that keeps the object alive.
    def self.why(object)
      raise NotTrackingError if Platform::PROBLEM
      raise Error, "cannot follow references while other Ractors run: they may be changing them." if Ractor.count > 1

      Native.status[:off][:heap]&.then { |reason| raise Error, "cannot follow references, because #{reason}." }
      Loading.call { require_relative "search" }
      Mwrap.quiet { Live::Search.new.chains([object]).fetch(0) }
    end

    # Writes what ObjectSpace.dump_all would, from a fork. A name that ends in .gz is gzipped.
    def self.dump(path, force: false, redact: false)
      raise NotTrackingError if Platform::PROBLEM

      Loading.call { require_relative "dumper" }
      Mwrap.quiet { Live::Dumper.new(File.path(path), force, redact).call }
      path
    end
  end
end
